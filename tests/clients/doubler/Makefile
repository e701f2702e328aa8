doubler.plugin: doubler.c
	$(CC) -Wall -Werror -shared -fPIC -I$(TEEC_EXPORT)/include -o $@ $<
