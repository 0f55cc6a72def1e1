module toy

go 1.26

require github.com/tickhall/tickhall v0.0.0

replace github.com/tickhall/tickhall => ./tickhall
