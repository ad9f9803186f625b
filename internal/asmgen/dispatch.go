package main

import (
	"bytes"
	"fmt"
	"go/format"
	"go/token"
	"go/types"
	"path"
	"strings"

	"github.com/mmcloughlin/avo/gotypes"
)

// parse returns the kernel's signature. Matrices are passed by pointer, so their
// types need only a name here.
func (k kernel) parse() *types.Signature {
	pkg := types.NewPackage("kernels", "kernels")
	for _, name := range []string{"Matrix", "Matrix64"} {
		object := types.NewTypeName(token.NoPos, pkg, name, nil)
		types.NewNamed(object, types.NewStruct(nil, nil), nil)
		pkg.Scope().Insert(object)
	}
	parsed, err := types.Eval(token.NewFileSet(), pkg, token.NoPos, k.signature)
	if err != nil {
		panic(fmt.Sprintf("%s: %v", k.name, err))
	}
	return parsed.Type.(*types.Signature)
}

// frame returns the layout of the arguments, which all 64-bit targets share.
func (k kernel) frame() *gotypes.Signature {
	signature := k.parse()
	var pkg *types.Package
	for p := range signature.Params().Variables() {
		pkg = p.Pkg()
	}
	return gotypes.NewSignature(pkg, signature)
}

// addDispatch adds the files that route each kernel to the active tier. They use
// a switch, since arguments of a call through a variable escape to the heap.
func addDispatch(files map[string][]byte, folder string, kernels []kernel) (err error) {
	var others []string
	for _, arch := range architectures {
		others = append(others, "!"+arch.name)
		if files[folder+"/dispatch_"+arch.name+".go"], err = dispatch(folder, withAssembly, arch.tiers, kernels); err != nil {
			return err
		}
	}
	files[folder+"/dispatch_other.go"], err = dispatch(folder, strings.Join(others, " && ")+" || !("+withAssembly+")", nil, kernels)
	return err
}

func dispatch(folder, constraint string, tiers []tier, kernels []kernel) ([]byte, error) {
	var b bytes.Buffer
	fmt.Fprintf(&b, "%s\n//go:build %s\n\npackage %s\n", banner, constraint, path.Base(folder))
	if len(tiers) > 0 {
		b.WriteString("\nimport \"github.com/dynainfer-go/dynainfer/internal/processor\"\n")
	}
	for _, k := range kernels {
		signature, parsed := strings.TrimPrefix(k.signature, "func"), k.parse()
		var names []string
		for p := range parsed.Params().Variables() {
			names = append(names, p.Name())
		}
		call := func(tier string) string {
			text := k.name + tier + "(" + strings.Join(names, ", ") + ")"
			if parsed.Results().Len() > 0 {
				return "return " + text
			}
			return text
		}
		body := call("Go")
		if len(tiers) > 0 {
			cases := ""
			for _, t := range tiers {
				fmt.Fprintf(&b, "\n//go:noescape\nfunc %s%s%s\n", k.name, t.name, signature)
				cases += "case processor." + t.name + ":\n" + call(t.name) + "\n"
			}
			body = "switch processor.Active {\n" + cases + "default:\n" + body + "\n}"
		}
		fmt.Fprintf(&b, "\nfunc %s%s {\n%s\n}\n", k.name, signature, body)
	}
	return format.Source(b.Bytes())
}
