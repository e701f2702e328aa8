BINARY = 4c0a7e31-96d2-4b58-a3f7-0e5d8c21b947
CFG_ENCRYPT_TA = y

include $(TA_DEV_KIT_DIR)/mk/ta_dev_kit.mk
