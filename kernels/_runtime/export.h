#pragma once

// Marks what the runtime's library defines and the families' libraries call. All else is hidden.
#define KERNELS_EXPORT __attribute__((visibility("default")))
