/* Prints the seconds that fann_run takes on one row.
 * build: cc -O2 fann_run.c -lfloatfann -lm -o fann_run      usage: fann_run LAYERS OUTPUT
 * FANN has no softmax, so that output is timed as sigmoid. */
#include <floatfann.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { ROWS = 64 };

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    unsigned sizes[32], depth = 0;
    for (char *s = strtok(argv[1], ","); s && depth < 32; s = strtok(NULL, ",")) sizes[depth++] = atoi(s);
    struct fann *net = fann_create_standard_array(depth, sizes);
    fann_set_activation_function_hidden(net, FANN_SIGMOID_SYMMETRIC);
    fann_set_activation_function_output(net, strcmp(argv[2], "linear") ? FANN_SIGMOID : FANN_LINEAR);
    float *x = malloc(ROWS * sizes[0] * sizeof *x);
    for (unsigned i = 0; i < ROWS * sizes[0]; i++) x[i] = 2 * drand48() - 1;

    int calls = 1 + 20000000 / (net->total_connections + 200);
    double best = 1e9;
    for (int run = 0; run < 20; run++) {
        clock_t start = clock();
        for (int i = 0; i < calls; i++) fann_run(net, x + i % ROWS * sizes[0]);
        double seconds = (double)(clock() - start) / CLOCKS_PER_SEC / calls;
        if (seconds < best) best = seconds;
    }
    printf("%.4g\n", best);
}
