# The core has no hooks for these, so the linker sends their callers to this folder.
link-ldflags-common += --wrap=boot_save_args
link-ldflags-common += --wrap=core_pbuf_is
link-ldflags-common += --wrap=notif_wait_timeout
link-ldflags-common += --wrap=tee_ta_invoke_command
ifeq ($(CFG_LULL_ROLLBACK_PROTECTION),y)
link-ldflags-common += --wrap=tee_fs_htree_open
link-ldflags-common += --wrap=tee_fs_rpc_open_dfh
link-ldflags-common += --wrap=tee_fs_rpc_remove_dfh
endif

# hypercalls.c has the cpu_idle() of this platform.
objs := $(filter-out $(out-dir)/$(arch-dir)/kernel/idle.o,$(objs))

include core/arch/arm/kernel/link.mk
