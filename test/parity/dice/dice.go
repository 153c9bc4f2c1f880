// Package dice makes the random choices of the differential tests. A seed fixes them all.
package dice

import "math/rand/v2"

// Dice is a sequence of random choices.
type Dice struct{ *rand.Rand }

// New returns the sequence for a seed.
func New(seed int) Dice { return Dice{rand.New(rand.NewPCG(uint64(seed), 0))} }

// Chance is true in so many of a hundred cases.
func (d Dice) Chance(percent int) bool { return d.IntN(100) < percent }

// Holder is whatever embeds Dice.
type Holder interface {
	IntN(n int) int
	Chance(percent int) bool
}

// OneOf returns one of the choices.
func OneOf[T any](d Holder, choices ...T) T { return choices[d.IntN(len(choices))] }

// Sometimes returns the value with that chance, and else its type's zero.
func Sometimes[T any](d Holder, percent int, value T) (zero T) {
	if d.Chance(percent) {
		return value
	}
	return zero
}

// Maybe is Sometimes for an optional field.
func Maybe[T any](d Holder, percent int, choices ...T) *T {
	value := OneOf(d, choices...)
	return Sometimes(d, percent, &value)
}
