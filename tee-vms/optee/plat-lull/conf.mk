# OP-TEE as a VM under Lull. A manifest's `options` can change each `?=` below.

include core/arch/arm/cpu/cortex-armv8-0.mk

# Lull enters OP-TEE and takes its returns as TF-A's dispatcher does.
$(call force,CFG_ARM64_core,y)
$(call force,CFG_WITH_ARM_TRUSTED_FW,y)
$(call force,CFG_CORE_FFA,n)
$(call force,CFG_NS_VIRTUALIZATION,n)
$(call force,CFG_TEE_CORE_NB_CORE,16)
$(call force,CFG_SECURE_TIME_SOURCE_CNTPCT,y)

# The VM has no devices, so every IRQ is one of Linux's.
$(call force,CFG_GIC,n,the VM has no GIC)
$(call force,CFG_CORE_IRQ_IS_NATIVE_INTR,n,the VM has no GIC)
$(call force,CFG_CORE_ASYNC_NOTIF,n,the VM has no GIC)
$(call force,CFG_EXTERNAL_DT,n,the VM gets no device tree)
$(call force,CFG_CORE_PAUTH,n,Lull does not switch its keys)
$(call force,CFG_TA_PAUTH,n,Lull does not switch its keys)
$(call force,CFG_MEMTAG,n,Lull does not switch its state)

# It sees its own memory and one window, which may lie above 4 GiB.
$(call force,CFG_WITH_PAGER,n)
$(call force,CFG_CORE_DYN_SHM,n,OP-TEE cannot see the memory of Linux)
$(call force,CFG_CORE_RESERVED_SHM,y)
$(call force,CFG_CORE_LARGE_PHYS_ADDR,y)
$(call force,CFG_AUTO_MAX_PA_BITS,y)
CFG_LPAE_ADDR_SPACE_BITS ?= 36

# The host tool sets this from the manifest.
CFG_LULL_MEMORY_SIZE ?= 0x1000000

# Leaves out the core's stand-ins for a platform's key, seed and counter.
$(call force,CFG_INSECURE,n)
$(call force,CFG_REE_FS_INTEGRITY_RPMB,n,the VM has no RPMB)

# The host tool turns this off for a board that lacks the instructions.
CFG_CRYPTO_WITH_CE ?= y

# A restart would lose the cached buffers, and Linux would never get them back.
$(call force,CFG_PREALLOC_RPC_CACHE,n)
$(call force,CFG_WITH_SOFTWARE_PRNG,y)

# Changing either makes existing secure storage unreadable.
CFG_CORE_HUK_SUBKEY_COMPAT ?= n
CFG_REE_FS_HTREE_HASH_SIZE_COMPAT ?= n

# TAs' page tables come from their memory. A fixed pool would cap it at 32 MiB.
CFG_CORE_PREALLOC_EL0_TBLS ?= y

CFG_NUM_THREADS ?= 8
CFG_CORE_HEAP_SIZE ?= 0x80000
CFG_USER_TA_TARGETS ?= ta_arm64
CFG_PKCS11_TA_RSA_X_509 ?= y
# A token keeps every object in this heap.
CFG_PKCS11_TA_HEAP_SIZE ?= 0x100000

# Lets any client crash the instance, so it comes only with OP-TEE's own test services.
CFG_LULL_FAULT_PTA ?= $(CFG_ENABLE_EMBEDDED_TESTS)

# Without TAs, nothing uses secure storage.
CFG_LULL_STORAGE = $(call cfg-all-enabled,CFG_REE_FS CFG_WITH_USER_TA)

# The source need not be a Git checkout.
CFG_OS_REV_REPORTS_GIT_SHA1 ?= n
TEE_IMPL_VERSION ?= $(CFG_OPTEE_REVISION_MAJOR).$(CFG_OPTEE_REVISION_MINOR)
