#include "tandem/core/profile.h"
