#include "matrix/operations/symmetric.h"
