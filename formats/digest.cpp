#include "formats/digest.h"
