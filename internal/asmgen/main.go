// Asmgen writes all of the module's assembly, and the Go that declares it.
//
// Each kernel is written once, against the operations of a [machine]. The back
// ends know instructions and registers, and nothing of networks or RPROP.
//
// Run it from the module's root, with go generate.
package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
)

func main() {
	for path, text := range generate() {
		if err := os.WriteFile(filepath.FromSlash(path), []byte(text), 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

var instructionSets = []isa{avx512, avx2, neon}

// generate returns the text of each generated file, by its path in the module.
func generate() map[string]string {
	files := map[string]string{}
	architectures := []string{"amd64", "arm64"}
	noAssembly := "purego || !(" + strings.Join(architectures, " || ") + ")"
	files["kernel_other.go"] = newDeclarations("rprop", "updateRoutines").source(noAssembly)
	files["kernel/routines_other.go"] = newDeclarations("kernel", "routines").source(noAssembly)
	for _, arch := range architectures {
		update := new(assembly)
		updateGo := newDeclarations("rprop", "updateRoutines")
		layerGo := newDeclarations("kernel", "routines")
		for _, set := range instructionSets {
			if set.arch != arch {
				continue
			}
			for _, p := range []precision{single, double} {
				t := target{set, p}
				updateGo.add(t, update.add(t, updateRoutines()))

				layer := new(assembly)
				layerGo.add(t, layer.add(t, layerRoutines(t)))
				files[strings.ToLower(fmt.Sprintf("kernel/%s_%s_%s.s", set.name, p.suffix, arch))] = layer.String()
			}
		}
		files["kernel_"+arch+".s"] = update.String()
		files["kernel_"+arch+".go"] = updateGo.source("!purego")
		files["kernel/routines_"+arch+".go"] = layerGo.source("!purego")
	}
	return files
}

func layerRoutines(t target) []routine {
	routines := []routine{product(), dots(), transpose(), standardise(), widen(), forwardRow()}
	routines = append(routines, activationRoutines()...)
	routines = append(routines, lossRoutines()...)
	routines = append(routines, locateRoutines()...)
	routines = append(routines, lookupRoutines()...)
	if t.precision == single {
		routines = append(routines, narrow())
	}
	if t.hasBFloat16 && t.precision == single {
		routines = append(routines, pairedProduct(), pair())
	}
	return routines
}
