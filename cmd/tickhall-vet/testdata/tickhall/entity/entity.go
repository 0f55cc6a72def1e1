package entity

type View interface{}
