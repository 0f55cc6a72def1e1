//go:build unix && !race

package repotest

import (
	"fmt"
	"go/types"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

// goAPI describes each exported name, field and method, such that a description changes only when
// a program that uses it could break.
func goAPI(t *testing.T) api {
	t.Helper()
	all := api{}
	pkgs, err := packages.Load(&packages.Config{Dir: root, Mode: packages.NeedName | packages.NeedTypes}, "./...")
	if err != nil || packages.PrintErrors(pkgs) > 0 {
		t.Fatalf("the packages do not load: %v", err)
	}
	for _, pkg := range pkgs {
		if pkg.Name == "main" || strings.Contains(pkg.PkgPath, "/internal") {
			continue
		}
		d := describer{pkg: pkg.Types, all: all}
		for _, name := range pkg.Types.Scope().Names() {
			if obj := pkg.Types.Scope().Lookup(name); obj.Exported() {
				d.object(obj)
			}
		}
	}
	return all
}

type describer struct {
	pkg *types.Package
	all api
}

func (d *describer) add(name, format string, args ...any) {
	d.all.add(d.pkg.Name()+"."+name, strings.TrimSpace(fmt.Sprintf(format, args...)))
}

func (d *describer) name(t types.Type) string {
	if s, ok := t.(*types.Signature); ok {
		return "func" + d.signature(s)
	}
	return types.TypeString(t, func(p *types.Package) string {
		if strings.Contains(p.Path(), "/internal") {
			return "internal/" + p.Name()
		}
		if p == d.pkg {
			return ""
		}
		return p.Name()
	})
}

// signature leaves out the parameters' names, which callers cannot depend on.
func (d *describer) signature(s *types.Signature) string {
	tuple := func(vars *types.Tuple) (names []string) {
		for v := range vars.Variables() {
			names = append(names, d.name(v.Type()))
		}
		return names
	}
	params, text := tuple(s.Params()), d.typeParams(s.TypeParams())
	if s.Variadic() {
		params[len(params)-1] = "..." + params[len(params)-1][2:]
	}
	text += "(" + strings.Join(params, ", ") + ")"
	if results := tuple(s.Results()); len(results) > 0 {
		text += " (" + strings.Join(results, ", ") + ")"
	}
	return text
}

func (d *describer) typeParams(list *types.TypeParamList) string {
	var params []string
	for p := range list.TypeParams() {
		params = append(params, p.Obj().Name()+" "+d.name(p.Constraint()))
	}
	if params == nil {
		return ""
	}
	return "[" + strings.Join(params, ", ") + "]"
}

func (d *describer) object(obj types.Object) {
	switch obj := obj.(type) {
	case *types.Const:
		d.add(obj.Name(), "const %s = %s", d.name(obj.Type()), obj.Val().ExactString())
	case *types.Var:
		d.add(obj.Name(), "var %s", d.name(obj.Type()))
	case *types.Func:
		d.add(obj.Name(), "func%s", d.signature(obj.Signature()))
	case *types.TypeName:
		named, isNamed := types.Unalias(obj.Type()).(*types.Named)
		if obj.IsAlias() && (!isNamed || !strings.Contains(named.Obj().Pkg().Path(), "/internal")) {
			d.add(obj.Name(), "type = %s", d.name(types.Unalias(obj.Type())))
		} else {
			d.named(obj.Name(), named)
		}
	}
}

func (d *describer) named(name string, t *types.Named) {
	head := "type" + d.typeParams(t.TypeParams())
	switch u := t.Underlying().(type) {
	case *types.Interface:
		// Users may implement it, so one more method is a break too.
		var methods []string
		for m := range u.Methods() {
			methods = append(methods, m.Name()+d.signature(m.Signature()))
		}
		d.add(name, "%s interface { %s }", head, strings.Join(methods, "; "))
		return
	case *types.Struct:
		d.add(name, "%s struct", head)
		for i := range u.NumFields() {
			if f := u.Field(i); f.Exported() {
				d.add(name+"."+f.Name(), "field %s %s", d.name(f.Type()), u.Tag(i))
			}
		}
	default:
		d.add(name, "%s %s", head, d.name(u))
	}
	for receiver, of := range map[string]types.Type{"": t, "*": types.NewPointer(t)} {
		for m := range types.NewMethodSet(of).Methods() {
			byValue := types.NewMethodSet(t).Lookup(m.Obj().Pkg(), m.Obj().Name()) != nil
			if m.Obj().Exported() && byValue == (receiver == "") {
				d.add(name+"."+m.Obj().Name(), "method (%s%s) %s", receiver, name, d.signature(m.Type().(*types.Signature)))
			}
		}
	}
}
