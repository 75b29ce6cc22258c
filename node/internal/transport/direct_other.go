//go:build !unix

package transport

// Other systems have no non-blocking write, so every frame goes through the
// writer's goroutine.
const canWriteDirectly = false

func writeDirectly(uintptr, []byte) int { return 0 }

func setLowWater(uintptr, int) {}
