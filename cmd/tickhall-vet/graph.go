package main

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/types"
	"maps"
	"path/filepath"
	"slices"

	"golang.org/x/tools/go/analysis"
)

// unit is code that is reached as a whole: a function, a type, or the values given to a variable.
type unit struct {
	findings []finding
	refs     []ref
	parts    []*unit
}

type finding struct {
	node    ast.Node
	message string
	// cause is set if the fault is in another package, and says where.
	cause string
}

type ref struct {
	node ast.Node
	to   types.Object
}

// hazards says what a step would meet in a package's functions and variables, in the order of their
// full names. A map would not be encoded the same way twice.
type hazards struct{ Names, Causes []string }

func (*hazards) AFact() {}

func (h *hazards) String() string { return "hazards" }

// graph is one package's units.
type graph struct {
	*analysis.Pass
	step  *unit
	units map[types.Object]*unit
}

func newGraph(pass *analysis.Pass) *graph {
	return &graph{Pass: pass, step: &unit{}, units: map[types.Object]*unit{}}
}

func (g *graph) unit(o types.Object) *unit {
	switch generic := o.(type) {
	case *types.Func:
		o = generic.Origin()
	case *types.Var:
		o = generic.Origin()
	}
	if g.units[o] == nil {
		g.units[o] = &unit{}
	}
	return g.units[o]
}

// fullName is empty for what another package cannot call or read.
func fullName(o types.Object) string {
	if f, ok := o.(*types.Func); ok {
		return f.Origin().FullName()
	}
	if v, ok := o.(*types.Var); ok && v.Pkg() != nil && v.Parent() == v.Pkg().Scope() {
		return v.Pkg().Path() + "." + v.Name()
	}
	return ""
}

// finish reports what a step can reach, and tells the packages that import this one about the rest.
func (g *graph) finish() {
	type place struct{ line, message string }
	reported := map[place]bool{}
	at := func(f finding) place {
		p := g.Fset.PositionFor(f.node.Pos(), false)
		return place{fmt.Sprintf("%s:%d", filepath.Base(p.Filename), p.Line), f.message}
	}
	for _, f := range g.reach(g.step) {
		if !reported[at(f)] {
			reported[at(f)] = true
			g.ReportRangef(f.node, "%s", f.message)
		}
	}
	if g.Pkg.Name() == "main" {
		return
	}
	causes := map[string]string{}
	for _, o := range g.TypesInfo.Defs {
		if o == nil || !o.Exported() || fullName(o) == "" {
			continue
		}
		if found := slices.DeleteFunc(g.reach(g.unit(o)), func(f finding) bool { return reported[at(f)] }); len(found) > 0 {
			causes[fullName(o)] = cmp.Or(found[0].cause, at(found[0]).line+", where "+found[0].message)
		}
	}
	if len(causes) > 0 {
		h := &hazards{Names: slices.Sorted(maps.Keys(causes))}
		for _, name := range h.Names {
			h.Causes = append(h.Causes, causes[name])
		}
		g.ExportPackageFact(h)
	}
}

// reach returns the findings in all that a unit leads to, in the order of the source.
func (g *graph) reach(from *unit) (found []finding) {
	seen := map[*unit]bool{from: true}
	for queue := []*unit{from}; len(queue) > 0; queue = queue[1:] {
		g.link(queue[0])
		found = append(found, queue[0].findings...)
		for _, next := range queue[0].parts {
			if !seen[next] {
				seen[next], queue = true, append(queue, next)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b finding) int { return cmp.Compare(a.node.Pos(), b.node.Pos()) })
	return found
}

// link turns a unit's references into its parts, and into findings where they lead to another package's.
func (g *graph) link(u *unit) {
	for _, r := range u.refs {
		for _, o := range g.targets(r.to) {
			u.parts = append(u.parts, g.unit(o))
			var h hazards
			if o.Pkg() == nil || o.Pkg() == g.Pkg || !g.ImportPackageFact(o.Pkg(), &h) {
				continue
			}
			if i, ok := slices.BinarySearch(h.Names, fullName(o)); ok {
				u.findings = append(u.findings, finding{r.node, o.Pkg().Name() + "." + o.Name() + " reaches " + h.Causes[i], h.Causes[i]})
			}
		}
	}
	u.refs = nil
}

// targets returns an object, or for an interface's method those of the module that implement it.
func (g *graph) targets(o types.Object) (methods []types.Object) {
	f, ok := o.(*types.Func)
	if !ok || f.Signature().Recv() == nil || !types.IsInterface(f.Signature().Recv().Type()) {
		return []types.Object{o}
	}
	wanted := f.Signature().Recv().Type().Underlying().(*types.Interface)
	packages := []*types.Package{g.Pkg}
	for _, fact := range g.AllPackageFacts() {
		packages = append(packages, fact.Package)
	}
	for _, p := range packages {
		for _, name := range p.Scope().Names() {
			if t, ok := p.Scope().Lookup(name).(*types.TypeName); ok && types.Implements(types.NewPointer(t.Type()), wanted) {
				method, _, _ := types.LookupFieldOrMethod(t.Type(), true, f.Pkg(), f.Name())
				methods = append(methods, method)
			}
		}
	}
	return methods
}
