/* Usage: run_fann ROWS COLUMNS FILE...
 * Runs each network on the numbers from stdin, and prints the outputs as JSON.
 * Compile with -include floatfann.h or doublefann.h. */
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
	unsigned rows = atoi(argv[1]), columns = atoi(argv[2]);
	fann_type *inputs = calloc(rows * columns, sizeof *inputs);
	for (unsigned i = 0; i < rows * columns; i++) {
		double value;
		if (scanf("%lf", &value) != 1) return 1;
		inputs[i] = value;
	}
	printf("[");
	for (int file = 3; file < argc; file++) {
		struct fann *net = fann_create_from_file(argv[file]);
		if (!net || fann_get_num_input(net) != columns) {
			fprintf(stderr, "%s is not a network with %u inputs\n", argv[file], columns);
			return 1;
		}
		printf("%s{\"Outputs\":[", file > 3 ? "," : "");
		for (unsigned row = 0; row < rows; row++) {
			fann_type *outputs = fann_run(net, inputs + row * columns);
			printf("%s[", row ? "," : "");
			for (unsigned i = 0; i < fann_get_num_output(net); i++)
				printf("%s%.17g", i ? "," : "", (double)outputs[i]);
			printf("]");
		}
		printf("]}");
		fann_destroy(net);
	}
	printf("]\n");
	return 0;
}
