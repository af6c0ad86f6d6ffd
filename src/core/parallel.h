#include "core/threads.h"
