#include "metrics/extractor.h"
