package store_test

import (
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/tickhall/tickhall/rooms/store"
)

func ExampleOpenDisk() {
	dir, err := os.MkdirTemp("", "tickhall")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	disk, err := store.OpenDisk(dir, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer disk.Close()

	// One server at a time may use a data folder.
	_, err = store.OpenDisk(dir, nil)
	fmt.Println(strings.Replace(err.Error(), dir, "DIR", 1))
	// Output:
	// the data folder DIR is in use by another server: stop that one, or give this one a folder of its own
}
