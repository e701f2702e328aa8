global-incdirs-y += .
srcs-y += courier.c
