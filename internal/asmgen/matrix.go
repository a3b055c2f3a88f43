package main

import (
	"maps"
	"slices"
)

const productSignature = "c, a, b, saved *T, ahead uintptr, m, k, width, cStride, aStride, bStrideM, bStrideK, aheadStep, accumulate, finish int"

func product() routine {
	return routine{
		name: "product", slot: "product", signature: productSignature,
		doc:  "c[i][lane] = Σ b[i][j]·a[j][lane], in rising j, added to c if accumulate is set, and then finished by an epilogue. Strides are in bytes.",
		body: func(f *function) { emitProduct(f, f.mulAddScalar) },
	}
}

func pairedProduct() routine {
	return routine{
		name: "pairedProduct", slot: "pairedProduct", signature: productSignature,
		doc:  "The product where each lane of a and b holds two bfloat16 values.",
		body: func(f *function) { emitProduct(f, f.machine.(pairedMachine).mulAddPairs) },
	}
}

// takeSums returns a tile of zeroed registers.
func takeSums(f *function, height, width int) [][]vector {
	sums := make([][]vector, height)
	for i := range sums {
		sums[i] = f.takeVectors(width)
		for _, sum := range sums[i] {
			f.zero(sum)
		}
	}
	return sums
}

// emitProduct covers c with tiles of sums, which take three quarters of the registers.
func emitProduct(f *function, mulAdd func(sum, a, scalar vector)) {
	const tileHeight = 6
	tileBytes := f.vectorRegisters / 8 * f.vectorBytes

	f.comment("One register runs from -k to 0, and both indexes b and ends the inner loop.")
	span := f.registerWith(f.arg("k"))
	f.multiply(span, f.arg("bStrideK"))
	f.advance(f.arg("b"), span, 1)
	f.multiply(span, immediate(-1))
	f.save(f.arg("k"), span)
	f.releaseRegisters(span)
	aStride, bStrideK, ahead := f.registerWith(f.arg("aStride")), f.registerWith(f.arg("bStrideK")), f.registerWith(f.arg("ahead"))

	band := f.here("band")
	bRows := []register{f.registerWith(f.arg("b"))}
	for i := 1; i < tileHeight; i++ {
		bRows = append(bRows, f.registerWith(bRows[i-1], f.arg("bStrideM")))
	}
	column := f.registerWith(immediate(0))

	nextTile := f.here("tile")
	f.unlessZero(f.arg("accumulate"), "sum", func() {
		f.comment("Fetch the tile of c while its sums are made.")
		c := f.registerWith(f.arg("c"), column)
		f.repeat("fetch", immediate(tileHeight), func() {
			for offset := 0; offset < tileBytes; offset += lineBytes {
				f.prefetch(c.at(offset), 1)
			}
			f.add(c, f.arg("cStride"))
		})
		f.releaseRegisters(c)
	})
	rowsLeft, bytesLeft := f.registerWith(f.arg("m")), f.registerWith(f.arg("width"))
	f.subtract(bytesLeft, column)
	if tileBytes > lineBytes {
		f.comment("A tile of one line has too few sums to hide their latency, so leave two.")
		sized := f.label("sized")
		f.jumpIf(bytesLeft, unequal, immediate(tileBytes+lineBytes), sized)
		f.set(bytesLeft, immediate(tileBytes-lineBytes))
		f.place(sized)
	}
	f.releaseRegisters(bytesLeft) // dead once a case is chosen
	f.bySize("lines", bytesLeft, lineBytes, tileBytes/lineBytes, func(lines int) {
		tile := slices.Collect(slices.Chunk(f.takeVectors(tileHeight*lines*lineBytes/f.vectorBytes), lines*lineBytes/f.vectorBytes))
		f.bySize("rows", rowsLeft, 1, tileHeight, func(height int) {
			sums := tile[:height]
			for _, sum := range slices.Concat(sums...) {
				f.zero(sum)
			}
			a, j := f.registerWith(f.arg("a"), column), f.registerWith(f.arg("k"))
			lanes, scalars := f.takeVectors(len(sums[0])), f.takeVectors(2)
			term := f.here("term")
			for v, r := range lanes {
				f.load(r, a.at(v*f.vectorBytes))
			}
			for i, row := range sums {
				f.loadScalar(scalars[i%2], bRows[i].plus(j))
				for v, sum := range row {
					mulAdd(sum, lanes[v], scalars[i%2])
				}
			}
			if tileBytes == panelBytes { // narrower tiles have no issue slots to spare
				f.prefetch(ahead.at(0), 2)
				f.add(ahead, f.arg("aheadStep"))
			}
			f.add(a, aStride)
			f.addUntilZero(j, bStrideK, term)
			f.releaseVectors(slices.Concat(lanes, scalars)...)
			f.releaseRegisters(a, j)
		})
		storeTile(f, tile, rowsLeft, column)
		f.releaseVectors(slices.Concat(tile...)...)
		f.add(column, immediate(lines*lineBytes))
	})
	f.jumpIf(column, less, f.arg("width"), nextTile)

	f.advance(f.arg("b"), f.arg("bStrideM"), tileHeight)
	f.advance(f.arg("c"), f.arg("cStride"), tileHeight)
	f.advance(f.arg("saved"), f.arg("cStride"), tileHeight)
	f.countDown(f.arg("m"), tileHeight, band)
}

// epilogue is what a product may do to its finished sums while they are in registers.
// That saves a pass over memory, which counts if the epilogue or the product is short.
type epilogue struct {
	name     string // of its constant in package kernel
	pointers []string
	finish   func(sum *value) *value
	long     bool // it takes two vectors at a time, and even so needs [isa.fitsLongEpilogues]
}

func (set isa) fitsLongEpilogues() bool { return set.vectorRegisters >= 32 }

// backThrough multiplies each sum by a slope, which it finds from the saved value.
func backThrough(name string, slope func(saved *value) *value) epilogue {
	finish := func(sum *value) *value { return flushedProduct(slope(sum.f.load("saved")), sum) }
	return epilogue{name: name, pointers: []string{"c", "saved"}, finish: finish}
}

var epilogues = []epilogue{
	{name: "applyTanh", pointers: []string{"c"}, finish: tanh, long: true},
	{name: "applyReLU", pointers: []string{"c"}, finish: positivePart},
	backThrough("backThroughTanh", tanhSlope),
	backThrough("backThroughReLU", reluSlope),
	backThrough("timesSlopes", keptSlope),
}

// storeTile finishes as many of the tile's rows as are left.
func storeTile(f *function, tile [][]vector, rowsLeft, column register) {
	eachRow := func(pointers []string, atOnce int, done string, body func(f *formula, sum variable)) {
		s := &sweep{fn: f, group: group{count: len(tile[0]), bytes: f.vectorBytes}, pointers: map[string]register{}}
		for _, name := range pointers {
			s.pointers[name] = f.registerWith(f.arg(name), column)
		}
		for i, row := range tile {
			if i > 0 {
				f.jumpIf(rowsLeft, equal, immediate(i), done)
				for _, name := range pointers {
					f.add(s.pointers[name], f.arg("cStride"))
				}
			}
			for first := 0; first < len(row); first += atOnce {
				part := row[first:min(first+atOnce, len(row))]
				s.count, s.offset = len(part), first*f.vectorBytes
				s.once(func(f *formula) { body(f, part) })
			}
		}
		f.releaseRegisters(slices.Collect(maps.Values(s.pointers))...)
	}
	f.unlessZero(f.arg("accumulate"), "finish", func() {
		added := f.label("added")
		eachRow([]string{"c"}, f.interleave, added, func(f *formula, sum variable) { f.update(sum, opAdd, f.load("c")) })
		f.place(added)
	})
	done := f.label("stored")
	f.unlessZero(f.arg("finish"), "store", func() {
		kind := f.registerWith(f.arg("finish"))
		f.releaseRegisters(kind) // dead once a case is chosen
		for _, e := range epilogues {
			atOnce := f.interleave
			if e.long {
				if atOnce = min(atOnce, 2); !f.fitsLongEpilogues() {
					continue
				}
			}
			other := f.label("not_" + e.name)
			f.jumpIf(kind, unequal, goConstant("const_"+e.name), other)
			eachRow(e.pointers, atOnce, done, func(f *formula, sum variable) { f.store("c", e.finish(f.spend(sum))) })
			f.jump(done)
			f.place(other)
		}
	})
	eachRow([]string{"c"}, f.interleave, done, func(f *formula, sum variable) { f.store("c", f.get(sum)) })
	f.place(done)
}

// dotsWidth is the number of columns of g that one tile of dots adds to.
const dotsWidth = 4

func dots() routine {
	return routine{
		name: "dots", slot: "dots",
		signature: "grad, a, d *T, m, n, firstLine, endLine, gStride, aSkip, dSkip int",
		doc:       "grad[i][j] += a[i]·d[j], the dot product of two features over some lines of a block. a and d point to the first of them. A skip leads from the end of a feature to its start in the next panel.",
		body:      emitDots,
	}
}

// emitDots gives each lane of a line a sum of its own. A narrower machine covers
// the line in several passes; all add a quad's lanes pairwise, and then add the
// quads to g in turn, which is why they agree to the bit.
func emitDots(f *function) {
	tileHeight := f.vectorRegisters * 3 / 4 / dotsWidth
	endLine := f.registerWith(f.arg("endLine"))

	band := f.here("band")
	columnsLeft, g, dTile := f.registerWith(f.arg("n")), f.registerWith(f.arg("grad")), f.registerWith(f.arg("d"))
	tile := f.here("tile")
	pass := f.registerWith(immediate(0))
	passTop := f.here("pass")
	a, d, line := f.registerWith(f.arg("a"), pass), f.registerWith(dTile, pass), f.registerWith(f.arg("firstLine"))
	rowsLeft := f.registerWith(f.arg("m"))
	f.bySize("rows", rowsLeft, 1, tileHeight, func(height int) {
		sums := takeSums(f, height, dotsWidth)
		f.bySize("columns", columnsLeft, 1, dotsWidth, func(width int) {
			done := f.label("summed")
			term := f.here("term")
			aLanes, dLanes := f.takeVectors(height), f.takeVector()
			for i, r := range aLanes {
				f.load(r, a.at(i*panelBytes))
			}
			for j := range width {
				f.load(dLanes, d.at(j*panelBytes))
				for i, r := range aLanes {
					f.mulAdd(sums[i][j], r, dLanes, sums[i][j], false)
				}
			}
			f.releaseVectors(append(aLanes, dLanes)...)
			f.add(line, immediate(1))
			f.jumpIf(line, equal, endLine, done)
			f.add(a, immediate(lineBytes))
			f.add(d, immediate(lineBytes))
			f.jumpIfAnyBit(line, panelBytes/lineBytes-1, term)
			f.add(a, f.arg("aSkip"))
			f.add(d, f.arg("dSkip"))
			f.jump(term)
			f.place(done)
		})
		foldTile(f, sums, g)
	})
	if f.vectorBytes < lineBytes {
		f.add(pass, immediate(f.vectorBytes))
		f.jumpIf(pass, less, immediate(lineBytes), passTop)
	}
	f.add(g, immediate(dotsWidth*f.bytes))
	f.add(dTile, immediate(dotsWidth*panelBytes))
	f.add(columnsLeft, immediate(-dotsWidth))
	f.jumpIf(columnsLeft, greater, immediate(0), tile)

	f.advance(f.arg("a"), immediate(tileHeight*panelBytes), 1)
	f.advance(f.arg("grad"), f.arg("gStride"), tileHeight)
	f.countDown(f.arg("m"), tileHeight, band)
}

// foldTile adds each sum across its lanes, and then to its place in g.
func foldTile(f *function, sums [][]vector, g register) {
	f.comment("Add across lanes.")
	rowsAtOnce := f.vectorBytes / (dotsWidth * f.bytes) // enough to fill a vector with results
	next := f.registerWith(g)
	for rows := range slices.Chunk(sums, max(rowsAtOnce, 1)) {
		var starts []register
		var places []address
		var folded []vector
		for _, row := range rows {
			for gap := 1; gap < f.quadLanes(); gap *= 2 {
				for j := 0; j < dotsWidth; j += 2 * gap {
					f.addPairs(row[j], row[j+gap])
					f.releaseVectors(row[j+gap])
				}
			}
			start := f.registerWith(next)
			f.add(next, f.arg("gStride"))
			starts = append(starts, start)
			for j := 0; j < dotsWidth; j += f.quadLanes() {
				places, folded = append(places, start.at(j*f.bytes)), append(folded, row[j])
			}
		}
		f.addQuads(places, folded)
		f.releaseVectors(folded...)
		f.releaseRegisters(starts...)
	}
	f.releaseRegisters(next)
}

func transpose() routine {
	return routine{
		name: "transpose", slot: "transpose",
		signature: "dst, src *T, lines, quads, dstStride, srcStride int",
		doc:       "dst[j][i] = src[i][j], where a row of dst has the given lines and a row of src the given quads.",
		body:      emitTranspose,
	}
}

// emitTranspose lets the loads put each quad in its place, so that only squares
// of one quad need shuffling.
func emitTranspose(f *function) {
	side := f.quadLanes()
	srcStride, dstStride := f.registerWith(f.arg("srcStride")), f.registerWith(f.arg("dstStride"))
	var quadOffsets []register
	for q := 1; q < f.vectorBytes/quadBytes; q++ {
		offset := f.registerWith(srcStride)
		f.multiply(offset, immediate(q*side))
		quadOffsets = append(quadOffsets, offset)
	}
	f.repeat("line", f.arg("lines"), func() {
		f.repeat("band", immediate(lineBytes/f.vectorBytes), func() {
			src, dst := f.registerWith(f.arg("src")), f.registerWith(f.arg("dst"))
			f.repeat("quad", f.arg("quads"), func() {
				row := f.registerWith(src)
				square := f.takeVectors(side)
				for _, v := range square {
					from := []address{row.at(0)}
					for _, offset := range quadOffsets {
						from = append(from, row.plus(offset))
					}
					f.loadQuads(v, from)
					f.add(row, srcStride)
				}
				for size := 1; size < side; size *= 2 {
					unzipped := f.takeVectors(side)
					for i := range side / 2 {
						f.apply(opEvens, unzipped[i], square[2*i], square[2*i+1])
						f.apply(opOdds, unzipped[i+side/2], square[2*i], square[2*i+1])
					}
					f.releaseVectors(square...)
					square = unzipped
				}
				for _, v := range square {
					f.store(dst.at(0), v)
					f.add(dst, dstStride)
				}
				f.releaseVectors(square...)
				f.releaseRegisters(row)
				f.add(src, immediate(quadBytes))
			})
			f.advance(f.arg("src"), srcStride, f.vectorBytes/f.bytes)
			f.advance(f.arg("dst"), immediate(f.vectorBytes), 1)
		})
	})
}
