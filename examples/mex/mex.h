/* The few functions of the MEX interface that the plugin uses. Octave and host.cpp both have them.
 */
#pragma once

#include <cstddef>
#include <cstdint>

extern "C" {

struct mxArray;

mxArray* mxCreateDoubleMatrix(int64_t rows, int64_t columns, int complexity);
void* mxCalloc(size_t count, size_t size);
void* mxRealloc(void* block, size_t bytes);
void mxSetPr(mxArray* array, double* values);
void mxSetM(mxArray* array, int64_t rows);
void mxSetN(mxArray* array, int64_t columns);
double mxGetScalar(const mxArray* array);

void mexFunction(int result_count, mxArray** results, int argument_count,
                 const mxArray** arguments);
}
