global-incdirs-y += .
srcs-y += devices.c
srcs-y += hypercalls.c
srcs-y += main.c
srcs-y += restart.c
srcs-y += secrets.c
srcs-y += settings.S
srcs-y += window.c
srcs-$(CFG_LULL_FAULT_PTA) += fault_pta.c
srcs-$(CFG_LULL_STORAGE) += abandoned.c counter.c index_cache.c index_head.c
srcs-$(CFG_LULL_STORAGE) += rollback.c storage.c truncate.c
srcs-$(CFG_REE_FS_TA) += ta_key.c

# Keeps the build's own folder out of panic messages and symbols.
cflags-y += -ffile-prefix-map=$(platform-dir)=plat-lull
