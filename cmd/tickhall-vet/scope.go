package main

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/types/typeutil"
)

// scope visits code, and files what it finds under the units that the code belongs to.
type scope struct {
	*checker
	units []*unit
	init  *unit // set directly in an init function
}

func (s scope) Visit(n ast.Node) ast.Visitor {
	if n == nil || s.ignoredBlocks[s.line(n.Pos())] {
		return nil
	}
	switch n := n.(type) {
	case *ast.FuncDecl:
		f := s.TypesInfo.Defs[n.Name]
		if s.units = []*unit{s.unit(f)}; n.Recv == nil && n.Name.Name == "init" {
			s.init = s.units[0]
		}
		s.enter(f.Type(), false)
	case *ast.FuncLit:
		s.init = nil
		s.enter(s.TypesInfo.TypeOf(n), true)
	case *ast.TypeSpec:
		s.units = s.with(s.unit(s.TypesInfo.Defs[n.Name]))
	}
	s.owners = s.units
	s.checkOrder(n)
	s.checkUse(n)
	s.checkFloat(n)
	if s.init == nil {
		s.checkWrite(n)
	}
	switch n := n.(type) {
	case *ast.Ident:
		s.refer(n, s.TypesInfo.Uses[n])
	case *ast.CallExpr:
		s.call(n)
		return nil
	case *ast.AssignStmt:
		s.assign(n.Lhs, n.Rhs)
		return nil
	case *ast.KeyValueExpr:
		s.assign([]ast.Expr{n.Key}, []ast.Expr{n.Value})
		return nil
	case *ast.ValueSpec:
		var names []ast.Expr
		for _, name := range n.Names {
			names = append(names, name)
		}
		if s.assign(names, n.Values); n.Type != nil {
			ast.Walk(s.storedIn(names...), n.Type)
		}
		return nil
	}
	return s
}

func (s scope) with(u *unit) []*unit { return append(slices.Clip(s.units), u) }

// enter tells from a function's signature who calls it.
func (s *scope) enter(t types.Type, literal bool) {
	f := t.(*types.Signature)
	has := func(list *types.Tuple, name string) bool {
		return slices.ContainsFunc(slices.Collect(list.Variables()), func(v *types.Var) bool { return typeName(v.Type()) == name })
	}
	switch game := module + "/sim.Game"; {
	case has(f.Params(), module+"/sim.World"), has(f.Params(), game), has(f.Results(), game):
		s.units = s.with(s.step)
	case has(f.Params(), module+"/entity.View"), literal && has(f.Params(), "context.Context"):
		// A bot or a hook may be written inside the function that declares the game.
		s.units = nil
	}
}

func (s scope) refer(n ast.Node, to types.Object) {
	if to != nil && !s.ignoredLines[s.line(n.Pos())] {
		for _, u := range s.units {
			u.refs = append(u.refs, ref{n, to})
		}
	}
}

func (s scope) assign(targets, values []ast.Expr) {
	for _, target := range targets {
		ast.Walk(s, target)
		// The order and the conditions of an init function are part of what it stores.
		if v := s.packageVariable(target); v != nil && s.init != nil {
			s.unit(v).parts = append(s.unit(v).parts, s.init)
		}
	}
	for i, value := range values {
		if len(values) == len(targets) {
			ast.Walk(s.storedIn(targets[i]), value)
		} else {
			ast.Walk(s.storedIn(targets...), value)
		}
	}
}

// storedIn returns the scope of a value, which whatever reads the targets can reach.
func (s scope) storedIn(targets ...ast.Expr) scope {
	for _, target := range targets {
		v := s.packageVariable(target)
		if selector, ok := target.(*ast.SelectorExpr); ok {
			target = selector.Sel
		}
		if name, ok := target.(*ast.Ident); ok {
			// A field stands for that field of every value, which is too wide for anything but a function.
			if named, ok := s.TypesInfo.ObjectOf(name).(*types.Var); ok && (!named.IsField() || isFunc(named.Type())) {
				v = named
			}
		}
		switch {
		case v == nil:
		case !inSim(v):
			s.units = s.with(s.unit(v))
		case v.Name() == "NewBot", v.Name() == "NewOpponent":
			s.units = nil
		default:
			s.units = s.with(s.step)
		}
	}
	return s
}

// call follows what a callee may call in turn: a function given to package sim, and the methods
// of an argument that becomes an interface.
func (s scope) call(call *ast.CallExpr) {
	ast.Walk(s, call.Fun)
	f, _ := s.TypesInfo.TypeOf(call.Fun).(*types.Signature)
	for i, arg := range call.Args {
		inner, t := s, s.TypesInfo.TypeOf(arg)
		if isFunc(t) && inSim(typeutil.Callee(s.TypesInfo, call)) {
			inner.units = s.with(s.step)
		}
		ast.Walk(inner, arg)
		if f == nil || i >= f.Params().Len() || types.IsInterface(t) {
			continue
		}
		if wanted, ok := f.Params().At(i).Type().Underlying().(*types.Interface); ok {
			for m := range wanted.Methods() {
				method, _, _ := types.LookupFieldOrMethod(t, true, m.Pkg(), m.Name())
				s.refer(arg, method)
			}
		}
	}
}

func isFunc(t types.Type) bool {
	_, ok := t.Underlying().(*types.Signature)
	return ok
}

func inSim(o types.Object) bool { return o != nil && o.Pkg() != nil && o.Pkg().Path() == module+"/sim" }
