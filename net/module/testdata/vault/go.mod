module example.com/vault

go 1.26.0

require github.com/tickhall/tickhall v0.0.0

replace github.com/tickhall/tickhall => ../..
