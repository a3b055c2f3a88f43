/* Prints one core's float32 GFLOP/s on nothing but fused multiply-adds.
 * build: cc -O2 fma_limit.c -o fma_limit      usage: fma_limit avx512|avx2 */
#include <stdio.h>
#include <string.h>
#include <time.h>

#define TWELVE(v) __asm__ volatile(".irp n,0,1,2,3,4,5,6,7,8,9,10,11\nvfmadd231ps %%" v "14,%%" v "15,%%" v "\\n\n.endr" ::: "memory")

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    const int wide = !strcmp(argv[1], "avx512"), turns = 20000000;
    double best = 0;
    for (int run = 0; run < 5; run++) {
        clock_t start = clock();
        __asm__ volatile("vzeroall" ::: "memory");
        if (wide) for (int i = 0; i < turns; i++) TWELVE("zmm");
        else for (int i = 0; i < turns; i++) TWELVE("ymm");
        double rate = 12.0 * (wide ? 32 : 16) * turns * CLOCKS_PER_SEC / (clock() - start) / 1e9;
        if (rate > best) best = rate;
    }
    printf("%.0f\n", best);
}
