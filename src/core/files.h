#include "core/mapped_file.h"
#include "core/output_file.h"
