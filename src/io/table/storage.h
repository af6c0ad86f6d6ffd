#pragma once

#include "io/storage.h"
