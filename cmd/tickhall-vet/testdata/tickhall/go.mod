module github.com/tickhall/tickhall

go 1.26
