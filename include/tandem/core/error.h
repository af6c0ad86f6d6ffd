#pragma once

#include <stdexcept>

#include "tandem/core/visibility.h"

namespace TANDEM_PUBLIC tandem {

// The base of everything that Tandem throws. The message is one line that names the cause, or has a line
// for each problem of a table that has several.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// An option is out of range, unknown, or at odds with another.
class OptionError : public Error {
 public:
  using Error::Error;
};

// The data cannot be used: a damaged file, text or NaN among numbers, a missing column.
class DataError : public Error {
 public:
  using Error::Error;
};

// Sizes do not fit together, or an index is out of range.
class ShapeError : public DataError {
 public:
  using DataError::DataError;
};

// A matrix has an element type that the operation does not take.
class DtypeError : public DataError {
 public:
  using DataError::DataError;
};

// The operating system refused to open, read or write a file.
class FileError : public Error {
 public:
  using Error::Error;
};

// A device is absent, lacks a capability or failed.
class DeviceError : public Error {
 public:
  using Error::Error;
};

// An allocation does not fit the device or its budget.
class MemoryError : public Error {
 public:
  using Error::Error;
};

// A progress callback cancelled work that has no partial result to return.
class Interrupted : public Error {
 public:
  using Error::Error;
};

}  // namespace TANDEM_PUBLIC tandem
