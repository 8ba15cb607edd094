package controller

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsinformer/nsinformer/examples/rollouts/apis/rollouts/v1alpha1"
)

// advance returns the Rollout's next position, which is at most one step on.
func advance(rollout *v1alpha1.Rollout, sets replicaSets, now time.Time) v1alpha1.Position {
	spec, p := rollout.Spec, rollout.Status.Position
	template, steps := hash(spec.Template), hash(spec.Steps)
	abort := inCanary(p) && spec.Abort != nil && spec.Abort.Revision == p.Revision
	step := currentStep(rollout)

	switch {
	case template != p.Current, !abort && inCanary(p) && (p.Aborted || steps != p.Steps):
		p.Revision++
		p.Current, p.Steps, p.Aborted = template, steps, false
		p.Step, p.StepStarted = 0, metav1.NewMicroTime(now)
		// A first revision has nothing to be compared with, and a rollback has proved itself before.
		if !inCanary(p) || slices.Contains(p.History, template) {
			p.Step = int32(len(spec.Steps))
		}
	case abort:
		p.Aborted = true
	case step != nil:
		if step.Pause != nil && pauseOver(rollout, now) || step.Weight != nil && sets.reached(rollout) {
			p.Step, p.StepStarted = p.Step+1, metav1.NewMicroTime(now)
		}
	case p.Current != p.Stable && sets.reached(rollout):
		p.History = slices.DeleteFunc(append([]string{p.Stable}, p.History...), func(h string) bool { return h == "" || h == p.Current })
		p.Stable = p.Current
	}
	p.History = p.History[:min(len(p.History), int(*spec.RevisionHistoryLimit))]
	return p
}

// inCanary reports whether there is a stable template, and a different one on its way.
func inCanary(p v1alpha1.Position) bool { return p.Stable != "" && p.Stable != p.Current }

// currentStep returns the step in progress, or nil if there is none.
func currentStep(rollout *v1alpha1.Rollout) *v1alpha1.Step {
	p := rollout.Status.Position
	if !inCanary(p) || p.Aborted || int(p.Step) >= len(rollout.Spec.Steps) {
		return nil
	}
	return &rollout.Spec.Steps[p.Step]
}

// weight returns the percentage of Pods that should run the current template.
func weight(rollout *v1alpha1.Rollout) int32 {
	if rollout.Status.Aborted {
		return 0
	}
	if currentStep(rollout) == nil {
		return 100
	}
	for _, step := range slices.Backward(rollout.Spec.Steps[:rollout.Status.Step+1]) {
		if step.Weight != nil {
			return *step.Weight
		}
	}
	return 0
}

// pauseEnd returns the end of the step in progress, if that is a timed pause.
func pauseEnd(rollout *v1alpha1.Rollout) (end time.Time, timed bool) {
	step := currentStep(rollout)
	if step == nil || step.Pause == nil || step.Pause.Seconds == nil {
		return time.Time{}, false
	}
	return rollout.Status.StepStarted.Add(time.Duration(*step.Pause.Seconds) * time.Second), true
}

func pauseOver(rollout *v1alpha1.Rollout, now time.Time) bool {
	this := v1alpha1.Promotion{Revision: rollout.Status.Revision, Step: rollout.Status.Step}
	end, timed := pauseEnd(rollout)
	return rollout.Spec.Promote != nil && *rollout.Spec.Promote == this || timed && !now.Before(end)
}

func hash(apiValue any) string {
	text, _ := json.Marshal(apiValue) // it was decoded from JSON
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:5])
}
