/* Runs an int8 model on a Cortex-M4 with no C library, and prints its scores by semihosting. */
#include "model.h"

static _Alignas(MODEL_ARENA_ALIGNMENT) uint8_t arena[MODEL_ARENA_SIZE];

void print(const char *text);
void print_number(int number);

int main(void) {
    if (model_start(arena, sizeof arena) != MODEL_OK) {
        print(model_error());
        return 1;
    }
    int8_t *picture = model_input_0();
    for (size_t at = 0; at < MODEL_INPUT_0_COUNT; at++) {
        picture[at] = (int8_t)(at * at / 7);
    }
    if (model_invoke() != MODEL_OK) {
        print(model_error());
        return 1;
    }
    size_t count;
    const int8_t *scores = model_output(0, &count);
    for (size_t at = 0; at < count; at++) {
        print_number(scores[at]);
        print(at + 1 < count ? " " : "\n");
    }
    return 0;
}
