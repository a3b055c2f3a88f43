package network

import "github.com/rprop/rprop/kernel"

// panelSpace is a workspace for one panel of rows.
type panelSpace[T Float] struct {
	stager         *stager[T]
	inputs         []T
	ahead          *kernel.Buffer[T]                    // where the next panel's rows are likely to be
	outputs, total []T                                  // of one network, and of all
	hidden         map[hiddenKey]kernel.Ref[T]          // shared by layers that are never needed together
	ops            [kernel.PanelLines + 1][][]kernel.Op // by lines and network; made on first use
}

type hiddenKey struct {
	units int
	odd   bool
}

func (p *Predictor[T, S]) newPanelSpace() *panelSpace[T] {
	rows, features := kernel.PanelRows[T](), roundUp(p.inputs+1, kernel.QuadLanes[T]())
	s := &panelSpace[T]{
		inputs: kernel.Alloc[T](features * rows), outputs: kernel.Alloc[T](p.outputs * rows), total: kernel.Alloc[T](p.outputs * rows),
		hidden: map[hiddenKey]kernel.Ref[T]{}, ahead: kernel.NewBuffer[T](nil),
	}
	s.stager = newStager(p.set, &p.scaler.affine, features, s.inputs)
	return s
}

func (p *Predictor[T, S]) compilePanel(net *Network[T], s *panelSpace[T], lines int) []kernel.Op {
	var ops []kernel.Op
	in := kernel.Fixed(s.inputs)
	for i := range net.layers {
		l, out := &net.layers[i], kernel.Fixed(s.outputs)
		if key := (hiddenKey{l.Units, i%2 == 1}); i < len(net.layers)-1 {
			if _, ok := s.hidden[key]; !ok {
				s.hidden[key] = kernel.Fixed(newOutputs[T](l.Units))
			}
			out = s.hidden[key]
		}
		product := weighing(l, net.params, out, in, lines)
		if i == 0 && net == p.nets[0] {
			product.Ahead, product.AheadLines = s.ahead.At(0), p.inputs*kernel.PanelLines*sizeOf[S]()/sizeOf[T]()
		}
		ops = append(ops, p.set.Multiply(product))
		if l.Activation != Linear {
			ops = append(ops, p.set.Activate(l.Activation, out, out, l.Units, lines))
		}
		in = out
	}
	return ops
}

func (p *Predictor[T, S]) predictRange(dst []S, x *Matrix[S], first, end int) (finite bool) {
	s := p.panelSpaces.Get().(*panelSpace[T])
	defer p.panelSpaces.Put(s)
	defer s.ahead.MoveTo(s.inputs) // lets go of the caller's rows
	panelRows := kernel.PanelRows[T]()
	for ; first < end; first += panelRows {
		rows := min(panelRows, end-first)
		if !p.stagePanel(s, x, first, rows) {
			return false
		}
		if next := first + panelRows; next < x.Len() {
			s.ahead.MoveTo(viewAs[T](x.Row(next)))
		}
		lines := kernel.Lines[T](rows)
		var total []T
		for i, net := range p.nets {
			if len(s.ops[lines]) == i {
				s.ops[lines] = append(s.ops[lines], p.compilePanel(net, s, lines))
			}
			kernel.Run(s.ops[lines][i])
			total = p.addOutputs(i, s.total, s.outputs)
		}
		if !p.unscale(dst[first*p.outputs:], total, rows, panelRows) {
			return false
		}
	}
	return true
}

func (p *Predictor[T, S]) stagePanel(s *panelSpace[T], x *Matrix[S], first, rows int) (finite bool) {
	lanes, width := kernel.Lanes[T](), p.scaler.width()
	for line := 0; line < rows; line += lanes {
		count := min(lanes, rows-line)
		// Flat rows need no staging, while there is more of them to read as padding.
		if flat := x.flatFrom(first + line); !p.scaler.exact && len(flat) >= (count-1)*p.inputs+width {
			finite = s.stager.flushFrom(s.inputs[line:], viewAs[T](flat), count, p.inputs)
		} else {
			for i := range count {
				p.scaler.stage(s.stager.rows[i*width:], 0, x.Row(first+line+i))
			}
			finite = s.stager.flush(s.inputs[line:], count)
		}
		if !finite {
			return false
		}
	}
	return true
}
