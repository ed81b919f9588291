# `make` builds the example for mps2-an386 and runs it under QEMU.
MODEL = ../../../tests/models/small_int8_cnn.tflite
OUT = ../../target/c-example
CC = arm-none-eabi-gcc
CFLAGS = -mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16 -std=c11 -Os -Wall -Wextra -Werror -ffreestanding
LDFLAGS = -nostdlib -Wl,--gc-sections,-z,noexecstack -L../../mps2-an386 -Tlink.ld

.PHONY: run
run:
	../../run mps2-an386 library $(MODEL) --output-dir $(OUT) $(OPTIONS)
	$(CC) $(CFLAGS) $(LDFLAGS) -I$(OUT) main.c startup.c -L$(OUT) -lmodel -o $(OUT)/example
	../../qemu mps2-an386 $(OUT)/example
