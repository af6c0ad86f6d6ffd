#pragma once

// Marks a namespace block whose declarations the shared library exports. Every other symbol is hidden. A private type
// must be declared ahead in a plain block, since within a marked one all its members would be exported too.
#define TANDEM_PUBLIC [[gnu::visibility("default")]]
