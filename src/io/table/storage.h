#pragma once

#include "io/storage/storage.h"
