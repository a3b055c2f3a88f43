package main

import "slices"

func lookupRoutines() []routine {
	const sumsSignature = "dst, src *T, rows, width, stride int"
	routines := []routine{
		{
			name: "prefixSums", slot: "prefixSums", signature: sumsSignature, body: prefixSums,
			doc: "Sets each of rows+1 rows of dst to the sum of the rows of src before it.",
		},
		{
			name: "suffixSums", slot: "suffixSums", signature: sumsSignature, body: suffixSums,
			doc: "Sets each row of dst to the sum of src's rows up to it, and clears rows+1 rows of src. The stride is negative.",
		},
	}
	for _, k := range []lookupKind{{"Ramps", "rampIndex"}, {"Codes", "codeIndex"}, {"Sparse", "sparseIndex"}} {
		const signature = "units, table *T, indexes *int32, values *T, starts *int, count, rows, width, unitStride, tableStride, accumulate, prefetch int"
		routines = append(routines,
			routine{
				name: "gather" + k.name, slot: "gather[" + k.constant + "]", signature: signature, body: k.gather,
				doc: "Sums in each row of units what its entries select in the table.",
			},
			routine{
				name: "scatter" + k.name, slot: "scatter[" + k.constant + "]", signature: signature, body: k.scatter,
				doc: "Adds each row of units to what its entries select in the table.",
			})
	}
	return routines
}

func prefixSums(f *function) {
	runningSums(f, "dst", func(f *formula, before, _ *value) { f.store("dst", before) }, func(_ *formula, sum *value) *value { return sum })
}

func suffixSums(f *function) {
	runningSums(f, "src", func(f *formula, _, after *value) {
		f.store("dst", after)
		f.store("src", f.constant(0))
	}, func(f *formula, _ *value) *value { return f.constant(0) })
}

// runningSums visits each row with the sums of src before and after it. The array
// named longer has one more row, which gets last's value.
func runningSums(f *function, longer string, visit func(f *formula, before, after *value), last func(f *formula, sum *value) *value) {
	span := f.registerWith(f.arg("rows"))
	f.multiply(span, f.arg("stride"))
	f.add(span, f.arg(longer))
	f.bind("end", span)
	f.acrossQuads([]string{"dst", "src", "end"}, func(s *sweep) {
		sum := s.variable(0)
		s.down([]stride{{"dst", f.arg("stride")}, {"src", f.arg("stride")}}, func(f *formula) {
			after := f.get(sum).plus(f.load("src"))
			visit(f, f.get(sum), after)
			f.set(sum, after)
		})
		s.once(func(f *formula) { f.store("end", last(f, f.get(sum))) })
	})
}

// lookupKind is a layout of entries. Those of ramps and codes lie as a panel does,
// with count columns. Sparse ones lie back to back, and count is the table's rows.
type lookupKind struct{ name, constant string }

// term is a row of the table, and its factor.
type term struct {
	row    register
	factor vector
}

// gather finishes a ramp's interpolation before adding it, which keeps the chain of
// dependent operations short.
func (k lookupKind) gather(f *function) {
	k.eachRow(f, true, func(units []vector, bytes int, terms []term) {
		addTerm := func(sum vector, t term, offset int) {
			if bytes == f.vectorBytes {
				f.mulAddLoaded(sum, t.row.at(offset), t.factor)
				return
			}
			part := f.takeVector()
			f.loadPart(part, t.row.at(offset), bytes)
			f.mulAddScalar(sum, part, t.factor)
			f.releaseVectors(part)
		}
		for v, sum := range slices.Backward(units) {
			if len(terms) == 1 {
				addTerm(sum, terms[0], v*bytes)
				continue
			}
			between := f.takeVector()
			f.loadPart(between, terms[0].row.at(v*bytes), bytes)
			f.apply(opMul, between, between, terms[0].factor)
			addTerm(between, terms[1], v*bytes)
			f.apply(opAdd, sum, sum, between)
			f.releaseVectors(between)
		}
	})
}

func (k lookupKind) scatter(f *function) {
	k.eachRow(f, false, func(units []vector, bytes int, terms []term) {
		sum := f.takeVector()
		for _, t := range slices.Backward(terms) {
			for v, delta := range slices.Backward(units) {
				f.loadPart(sum, t.row.at(v*bytes), bytes)
				f.mulAddScalar(sum, delta, t.factor)
				f.storePart(t.row.at(v*bytes), sum, bytes)
			}
		}
		f.releaseVectors(sum)
	})
}

// eachRow holds a tile of one row of units in registers, and visits the same part of
// each row of the table that it selects: so many bytes for each vector. A visit goes
// from the last to the first, as rising addresses set off a hardware prefetcher that
// slows the loads.
func (k lookupKind) eachRow(f *function, storeUnits bool, visit func(units []vector, bytes int, terms []term)) {
	one := f.takeVector()
	f.loadConstant(one, f.bits(1), "1")
	tableStride := f.registerWith(f.arg("tableStride"))
	if k.name == "Sparse" {
		f.comment("Find the end of the last row's indexes.")
		end := f.registerWith(f.arg("rows"))
		f.multiply(end, immediate(intBytes))
		f.add(end, f.arg("starts"))
		f.set(end, end.at(0))
		f.multiply(end, immediate(indexBytes))
		f.add(end, f.arg("indexes"))
		f.bind("end", end)
	}
	tile := f.here("tile")
	table, row, tileBytes := f.registerWith(f.arg("table")), f.registerWith(f.arg("units")), f.registerWith(f.arg("width"))
	f.comment("A tile has four lines, but the last takes up to six, as a short one costs nearly as much.")
	const mostLines = 6
	sized := f.label("sized")
	f.jumpIf(tileBytes, less, immediate((mostLines+1)*lineBytes), sized)
	f.set(tileBytes, immediate(panelBytes))
	f.place(sized)
	runTile := func(lines, vectors, bytes int) {
		place, part := f.registerWith(immediate(0)), tablePart{table, tableStride, lines}
		f.repeat("row", f.arg("rows"), func() {
			units := takeSums(f, 1, lines*lineBytes/f.vectorBytes)[0]
			f.unlessZero(f.arg("accumulate"), "loaded", func() {
				for v, r := range units {
					f.load(r, row.at(v*f.vectorBytes))
				}
			})
			k.eachEntry(f, place, part, func(index register, factor vector) {
				if k.name != "Ramps" {
					visit(units[:vectors], bytes, []term{{index, factor}})
					return
				}
				next, rest := f.registerWith(index, tableStride), f.takeVector()
				f.apply(opSub, rest, one, factor)
				visit(units[:vectors], bytes, []term{{index, rest}, {next, factor}})
				f.releaseRegisters(next)
				f.releaseVectors(rest)
			})
			for v, r := range units {
				if storeUnits {
					f.store(row.at(v*f.vectorBytes), r)
				}
			}
			f.releaseVectors(units...)
			f.add(row, f.arg("unitStride"))
		})
		f.releaseRegisters(place)
	}
	wide, done := f.label("wide"), f.label("tileDone")
	f.jumpIf(tableStride, atLeast, immediate(lineBytes), wide)
	runTile(1, 1, quadBytes)
	f.jump(done)
	f.place(wide)
	f.bySize("lines", tileBytes, lineBytes, mostLines, func(lines int) { runTile(lines, lines*lineBytes/f.vectorBytes, f.vectorBytes) })
	f.place(done)
	f.advance(f.arg("table"), tileBytes, 1)
	f.advance(f.arg("units"), tileBytes, 1)
	f.advance(f.arg("width"), tileBytes, -1)
	f.set(tileBytes, f.arg("width"))
	f.jumpIf(tileBytes, greater, immediate(0), tile)
	f.releaseVectors(one)
}

// tablePart is some lines of each row of a table.
type tablePart struct {
	start, stride register
	lines         int
}

// find replaces the index of a row by its address.
func (t tablePart) find(f *function, index register) {
	f.multiply(index, t.stride)
	f.add(index, t.start)
}

// fetchAhead prefetches the row of a later sparse entry, if the call has one. Such a
// table is mostly outside the caches.
func (t tablePart) fetchAhead(f *function, indexes register) {
	const distance = 48 * indexBytes
	index, done := f.registerWith(indexes, immediate(distance)), f.label("fetched")
	f.jumpIf(index, atLeast, f.arg("end"), done)
	t.fetch(f, index, index.at(0))
	f.place(done)
	f.releaseRegisters(index)
}

// fetch prefetches the row whose index is at an address.
func (t tablePart) fetch(f *function, spare register, index address) {
	f.loadIndex(spare, index)
	t.find(f, spare)
	for line := t.lines - 1; line >= 0; line-- {
		f.prefetch(spare.at(line*lineBytes), 1)
	}
}

const indexBytes, intBytes = 4, 8

// codeRowsAhead is within the line of padding that follows the indexes.
const codeRowsAhead = 4

// eachEntry visits the entries of one row, and moves place, which is that row's
// offset in the entries or the starts, to the next.
func (k lookupKind) eachEntry(f *function, place register, table tablePart, visit func(row register, factor vector)) {
	var indexes, values, left register
	indexStep, valueStep, done := panelBytes, panelBytes, f.label("entriesDone")
	if k.name == "Sparse" {
		starts := f.registerWith(f.arg("starts"), place)
		indexes, values, left = f.registerWith(starts.at(0)), f.registerWith(starts.at(0)), f.registerWith(starts.at(intBytes))
		f.releaseRegisters(starts)
		f.add(place, immediate(intBytes))
		f.subtract(left, indexes)
		f.jumpIf(left, equal, immediate(0), done)
		indexStep, valueStep = indexBytes, f.bytes
		f.multiply(indexes, immediate(indexStep))
		f.multiply(values, immediate(valueStep))
		f.add(indexes, f.arg("indexes"))
		f.add(values, f.arg("values"))
	} else {
		indexes, values, left = f.registerWith(f.arg("indexes"), place), f.registerWith(f.arg("values"), place), f.registerWith(f.arg("count"))
		f.add(place, immediate(f.bytes))
	}
	index, factor := f.takeRegister(), f.takeVector()
	entry, skip := f.here("entry"), f.label("skip")
	if k.name == "Codes" {
		f.unlessZero(f.arg("prefetch"), "fetched", func() { table.fetch(f, index, indexes.at(codeRowsAhead*f.bytes)) })
	}
	f.loadIndex(index, indexes.at(0))
	if k.name == "Sparse" {
		table.fetchAhead(f, indexes)
		f.jumpIf(index, atLeast, f.arg("count"), skip) // it is the caller's, and may be anything
	}
	f.broadcast(factor, values.at(0))
	table.find(f, index)
	visit(index, factor)
	f.place(skip)
	f.add(indexes, immediate(indexStep))
	f.add(values, immediate(valueStep))
	f.addUntilZero(left, immediate(-1), entry)
	f.place(done)
	f.releaseRegisters(indexes, values, left, index)
	f.releaseVectors(factor)
}
