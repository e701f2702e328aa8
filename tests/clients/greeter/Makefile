greeter: greeter.c
	$(CC) -Wall -Wextra -Werror -o $@ $<
