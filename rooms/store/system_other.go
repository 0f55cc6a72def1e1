//go:build !unix && !windows

package store

import (
	"errors"
	"os"
)

func lockFile(*os.File) error { return errors.New("this system has no file locks") }

func diskFull(error) bool { return false }

func syncDir(string) error { return nil }
