ballast_library(formats)
