#version 450
// Escape times of the Mandelbrot set. Build with -D REAL=float to see why it needs doubles.
#ifndef REAL
#define REAL double
#endif

layout(local_size_x = 8, local_size_y = 8) in;

layout(std430, binding = 0) readonly buffer View {
    uint width, height, limit;
    REAL left, top, pixel;
};
layout(std430, binding = 1) writeonly buffer Times { uint times[]; };

void main() {
    uvec2 at = gl_GlobalInvocationID.xy;
    if (at.x >= width || at.y >= height) return;
    REAL cx = left + REAL(at.x) * pixel;
    REAL cy = top - REAL(at.y) * pixel;
    REAL x = 0, y = 0;
    uint time = 0;
    for (; time < limit; time++) {
        REAL xx = x * x, yy = y * y;
        if (xx + yy > 4) break;
        y = (x + x) * y + cy;
        x = xx - yy + cx;
    }
    times[at.y * width + at.x] = time;
}
