.PHONY: build
build:
	go run . build
