package main

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
)

var analyzer = &analysis.Analyzer{
	Name: "determinism",
	Doc: `find code that would make two runs of a Tickhall match differ

Reports ranging over a map, the clock, global random numbers, floating point,
goroutines, select and writes to package variables, in the code that a step can
reach. Exempt a line, statement, declaration or file with a comment:

	` + directive + ` REASON`,
	Run:       run,
	FactTypes: []analysis.Fact{new(hazards)},
}

const (
	directive = "//tickhall:ignore"
	module    = "github.com/tickhall/tickhall"
)

func run(pass *analysis.Pass) (any, error) {
	// Other people's modules and the standard library are known only by the names in checks.go.
	own := pass.Module != nil && pass.Module.Path != "" && pass.Module.Version == "" || pass.Pkg.Path() == "command-line-arguments"
	if !own || isEngine(pass.Pkg) {
		return nil, nil
	}
	g := newGraph(pass)
	for _, file := range pass.Files {
		if strings.HasSuffix(pass.Fset.File(file.Pos()).Name(), "_test.go") {
			continue
		}
		c := &checker{graph: g, sorted: map[*ast.Ident]bool{}}
		c.readDirectives(file)
		ast.Walk(scope{checker: c}, file)
	}
	g.finish()
	return nil, nil
}

// isEngine tells Tickhall's own packages from the games in its module.
func isEngine(p *types.Package) bool {
	folder, own := strings.CutPrefix(p.Path(), module+"/")
	return own && !slices.ContainsFunc([]string{"sim/games/", "docs/", "cmd/cli/internal/scaffold/"}, func(games string) bool {
		return strings.HasPrefix(folder, games)
	})
}

// checker holds what is known about one file.
type checker struct {
	*graph
	owners        []*unit             // of the node that is being checked
	ignoredLines  map[int]bool        // by a comment at their end
	ignoredBlocks map[int]bool        // whatever starts on these lines, by a comment above
	sorted        map[*ast.Ident]bool // map iterators whose results are sorted at once
}

func (c *checker) line(pos token.Pos) int { return c.Fset.PositionFor(pos, false).Line }

// report notes a finding, which counts if a step can reach it.
func (c *checker) report(n ast.Node, message string) {
	if !c.ignoredLines[c.line(n.Pos())] {
		for _, u := range c.owners {
			u.findings = append(u.findings, finding{node: n, message: message})
		}
	}
}

func (c *checker) readDirectives(file *ast.File) {
	code := map[int]bool{}
	ast.Inspect(file, func(n ast.Node) bool {
		if _, comment := n.(*ast.CommentGroup); n == nil || comment {
			return false
		}
		code[c.line(n.Pos())], code[c.line(n.End())] = true, true
		return true
	})
	c.ignoredLines, c.ignoredBlocks = map[int]bool{}, map[int]bool{}
	for _, group := range file.Comments {
		for _, comment := range group.List {
			text, _, _ := strings.Cut(comment.Text, " //")
			switch words, line := strings.Fields(text), c.line(comment.Pos()); {
			case words[0] != directive:
			case len(words) == 1:
				c.ReportRangef(comment, "%s", directive+" needs a reason: say why this code cannot change a match")
			case comment.Pos() < file.Package:
				c.ignoredBlocks[c.line(file.Package)] = true
			case code[line]:
				c.ignoredLines[line] = true
			default:
				c.ignoredBlocks[c.line(group.End())+1] = true
			}
		}
	}
}

// typeName returns "path.Name" for a named type or a pointer to one.
func typeName(t types.Type) string {
	if p, ok := types.Unalias(t).(*types.Pointer); ok {
		t = p.Elem()
	}
	if named, ok := types.Unalias(t).(*types.Named); ok && named.Obj().Pkg() != nil {
		return named.Obj().Pkg().Path() + "." + named.Obj().Name()
	}
	return ""
}
