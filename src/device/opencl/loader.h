#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "core/shared_library.h"

namespace tandem {

// The OpenCL functions that Tandem uses, taken from the system's loader at run time.
struct OpenClLoader {
  static constexpr const char* file = "libOpenCL.so.1";
  SharedLibrary library;

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name being declared.
#define TANDEM_OPENCL_FUNCTION(name) decltype(::name)* name = library.function<decltype(::name)>(#name)
  TANDEM_OPENCL_FUNCTION(clGetPlatformIDs);
  TANDEM_OPENCL_FUNCTION(clGetDeviceIDs);
  TANDEM_OPENCL_FUNCTION(clGetDeviceInfo);
  TANDEM_OPENCL_FUNCTION(clCreateContext);
  TANDEM_OPENCL_FUNCTION(clCreateCommandQueue);
  TANDEM_OPENCL_FUNCTION(clCreateBuffer);
  TANDEM_OPENCL_FUNCTION(clReleaseMemObject);
  TANDEM_OPENCL_FUNCTION(clEnqueueMapBuffer);
  TANDEM_OPENCL_FUNCTION(clEnqueueWriteBuffer);
  TANDEM_OPENCL_FUNCTION(clEnqueueReadBuffer);
  TANDEM_OPENCL_FUNCTION(clEnqueueCopyBuffer);
  TANDEM_OPENCL_FUNCTION(clEnqueueMarkerWithWaitList);
  TANDEM_OPENCL_FUNCTION(clEnqueueBarrierWithWaitList);
  TANDEM_OPENCL_FUNCTION(clFlush);
  TANDEM_OPENCL_FUNCTION(clWaitForEvents);
  TANDEM_OPENCL_FUNCTION(clGetEventProfilingInfo);
  TANDEM_OPENCL_FUNCTION(clReleaseEvent);
  TANDEM_OPENCL_FUNCTION(clCreateProgramWithSource);
  TANDEM_OPENCL_FUNCTION(clCreateProgramWithBinary);
  TANDEM_OPENCL_FUNCTION(clBuildProgram);
  TANDEM_OPENCL_FUNCTION(clGetProgramBuildInfo);
  TANDEM_OPENCL_FUNCTION(clGetProgramInfo);
  TANDEM_OPENCL_FUNCTION(clReleaseProgram);
  TANDEM_OPENCL_FUNCTION(clCreateKernel);
  TANDEM_OPENCL_FUNCTION(clSetKernelArg);
  TANDEM_OPENCL_FUNCTION(clEnqueueNDRangeKernel);
#undef TANDEM_OPENCL_FUNCTION

  template <class T>
  T device_value(cl_device_id device, cl_device_info name) const {
    T value{};
    clGetDeviceInfo(device, name, sizeof(value), &value, nullptr);
    return value;
  }

  std::string device_text(cl_device_id device, cl_device_info name) const {
    std::string text(1024, '\0');
    clGetDeviceInfo(device, name, text.size() - 1, text.data(), nullptr);
    return text.substr(0, text.find('\0'));
  }
};

}  // namespace tandem
