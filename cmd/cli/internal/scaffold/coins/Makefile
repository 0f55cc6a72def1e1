# The flag keeps the compiler from fusing multiply-add, so that rigid bodies move alike on every kind of CPU.
.PHONY: build
build:
	go build -gcflags=all=-d=fmahash=qn
