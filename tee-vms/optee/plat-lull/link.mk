# The core has no hooks for these, so the linker sends their users to this folder.
wrapped := boot_save_args core_pbuf_is notif_wait_timeout tee_ta_invoke_command
wrapped += ta_pub_key_exponent ta_pub_key_modulus ta_pub_key_modulus_size
wrapped += tee_otp_get_ta_enc_key thread_rpc_cmd thread_rpc_shm_cache_alloc
wrapped += syscall_storage_obj_del tee_fs_dirfile_commit_writes tee_fs_dirfile_remove
wrapped += tee_fs_htree_open tee_fs_htree_read_block tee_fs_htree_truncate tee_fs_htree_write_block
wrapped += tee_fs_rpc_create_dfh tee_fs_rpc_open_dfh tee_fs_rpc_remove_dfh tee_fs_rpc_truncate
# These have callers even in a core without secure storage.
ifneq ($(CFG_LULL_STORAGE),y)
wrapped := $(filter-out thread_rpc_%,$(wrapped))
endif
link-ldflags-common += $(addprefix --wrap=,$(wrapped))

# hypercalls.c has the cpu_idle() of this platform.
objs := $(filter-out $(out-dir)/$(arch-dir)/kernel/idle.o,$(objs))

include core/arch/arm/kernel/link.mk

lull-objs := $(filter $(out-dir)/$(platform-dir)/%,$(objs))
.PHONY: lull-hooks
$(link-out-dir)/tee-raw.bin: | lull-hooks
lull-hooks: $(link-out-dir)/tee.elf
	$(q)sh $(platform-dir)/check_hooks.sh $(NMcore) $< $(lull-objs)
