#include "core/output_file.h"
