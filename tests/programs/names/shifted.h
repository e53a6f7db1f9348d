// A macro with its helper's own name, which moves the arguments along.
#define push(...) push(__func__, __VA_ARGS__)
