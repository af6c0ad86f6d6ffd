#include "tandem/core/internal/library_folders.h"
