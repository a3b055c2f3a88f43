package search

import (
	"context"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rprop/rprop/network"
	"github.com/rprop/rprop/parallel"
)

// scripted is a learner whose loss is a function of its instruction.
type scripted struct {
	Learner
	loss func(in Instruction) float64
	told []Instruction
	kept int
}

func (s *scripted) Train(_ context.Context, in Instruction) (Result, error) {
	s.told = append(s.told, in)
	return Result{TrainingLoss: s.loss(in), ValidationLoss: s.loss(in), Weight: 1}, nil
}

func (s *scripted) Keep() { s.kept = len(s.told) }

// run trains one network, where a constant's loss is one half.
func run(t *testing.T, limits Limits, loss func(in Instruction) float64) (*Search, *scripted) {
	method := Default()
	recipe := method.Recipe(Shape{Rows: 10000, Outputs: 1, Numbers: 1}, Request{Hidden: []int{4}})
	held := &HeldOut{Loss: Loss{Kind: network.SquaredError}, rows: 2, width: 1, targets: []float64{-1, 1}}
	s, l := New(recipe, held, []float64{0}, limits), &scripted{loss: loss}
	s.Add([]Learner{l}, false)
	stop, err := s.Run(t.Context(), parallel.NewPool(1), Hooks{})
	require.NoError(t, err)
	require.Equal(t, Running, stop)
	return s, l
}

func valley(in Instruction) float64 { return 0.1 + 0.01*math.Abs(float64(in.Epoch-20)) }

func TestACourseCoolsAndFinishesFromItsBestEpoch(t *testing.T) {
	s, l := run(t, Limits{}, valley)
	assert.Equal(t, ValidationStalled, s.Outcome())
	assert.Equal(t, 20, l.kept)
	assert.Less(t, len(l.told), 60)
	for i, in := range l.told {
		if in.Finishing {
			assert.True(t, in.Rewind && in.NewRound)
			assert.Zero(t, l.told[i-1].StepTo)
			assert.Greater(t, l.told[i-2].StepTo, 0.0)
			return
		}
	}
	t.Error("it never finished")
}

func TestStepsReachZeroWithTheLastEpoch(t *testing.T) {
	s, l := run(t, Limits{Epochs: 9}, valley)
	assert.Equal(t, OutOfEpochs, s.Outcome())
	require.Len(t, l.told, 9)
	assert.Equal(t, l.told[2].StepFrom, l.told[2].StepTo)
	assert.InDelta(t, l.told[3].StepFrom/2, l.told[5].StepTo, 1e-12)
	assert.Zero(t, l.told[8].StepTo)
}

func TestPenaltiesFollowTheLossThatIsLeft(t *testing.T) {
	s, l := run(t, Limits{Epochs: 30}, func(Instruction) float64 { return 0.005 })
	assert.InEpsilon(t, l.told[0].OnUnits.L2/math.Pow(100, s.PenaltyPower), l.told[1].OnUnits.L2, 1e-9)
}

func TestABlowUpRewindsWithSmallerSteps(t *testing.T) {
	for _, blown := range []float64{math.NaN(), math.Inf(1), 1e4} {
		s, l := run(t, Limits{}, func(in Instruction) float64 {
			if in.Epoch == 5 {
				return blown
			}
			return valley(in)
		})
		assert.Equal(t, ValidationStalled, s.Outcome())
		assert.Equal(t, 20, l.kept)
		assert.True(t, l.told[5].Rewind)
		assert.Less(t, l.told[5].StepFrom, l.told[4].StepFrom/2)

		s, _ = run(t, Limits{}, func(Instruction) float64 { return blown })
		assert.Equal(t, Diverged, s.Outcome())
	}
}
