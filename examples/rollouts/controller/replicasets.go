package controller

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsinformer/nsinformer/examples/rollouts/apis/rollouts/v1alpha1"
)

// replicaSets holds the cached ReplicaSets of one Rollout, by template hash.
type replicaSets map[string]*appsv1.ReplicaSet

func (c *Controller) replicaSetsOf(rollout *v1alpha1.Rollout) (replicaSets, error) {
	labelled, err := c.replicaSets.ReplicaSets(rollout.Namespace).List(labels.Set{v1alpha1.RolloutLabel: rollout.Name}.AsSelector())
	sets := replicaSets{}
	for _, set := range labelled {
		if metav1.IsControlledBy(set, rollout) {
			sets[set.Labels[v1alpha1.HashLabel]] = set
		}
	}
	return sets, err
}

// wanted returns a template's share of the Pods. Both shares round up, so neither vanishes early.
func wanted(rollout *v1alpha1.Rollout, template string) int32 {
	var percent int32
	switch template {
	case rollout.Status.Current:
		percent = weight(rollout)
	case rollout.Status.Stable:
		percent = 100 - weight(rollout)
	}
	return (*rollout.Spec.Replicas*percent + 99) / 100
}

func revision(rollout *v1alpha1.Rollout) string {
	return strconv.FormatInt(rollout.Status.Revision, 10)
}

// available leaves out Pods that are about to be removed.
func available(set *appsv1.ReplicaSet) int32 {
	return min(set.Status.AvailableReplicas, *set.Spec.Replicas)
}

func (s replicaSets) available() (total int32) {
	for _, set := range s {
		total += available(set)
	}
	return total
}

// only reports whether no other template has Pods.
func (s replicaSets) only(template string) bool {
	for other, set := range s {
		if other != template && *set.Spec.Replicas > 0 {
			return false
		}
	}
	return true
}

// reached reports whether the current template's share is available, and the stable one has made room.
func (s replicaSets) reached(rollout *v1alpha1.Rollout) bool {
	p := rollout.Status.Position
	current, stable, want := s[p.Current], s[p.Stable], wanted(rollout, p.Current)
	// The annotation tells this revision's Pods from a cached view of an earlier attempt.
	return current != nil && current.Annotations[v1alpha1.RevisionAnnotation] == revision(rollout) &&
		current.Status.ObservedGeneration == current.Generation &&
		*current.Spec.Replicas == want && available(current) == want &&
		(stable == nil || *stable.Spec.Replicas == wanted(rollout, p.Stable))
}

// sizes returns the size for each ReplicaSet now. One grows at once, but gives up
// an available Pod only while more than spec.replicas are available.
func (s replicaSets) sizes(rollout *v1alpha1.Rollout) map[string]int32 {
	sizes := map[string]int32{}
	surplus := max(0, s.available()-*rollout.Spec.Replicas)
	for _, template := range slices.Sorted(maps.Keys(s)) {
		have := available(s[template])
		sizes[template] = max(wanted(rollout, template), have-surplus)
		surplus -= max(0, have-sizes[template])
	}
	return sizes
}

func (c *Controller) applyReplicaSets(ctx context.Context, rollout *v1alpha1.Rollout, sets replicaSets, confirm func() error) error {
	client, p := c.kube.AppsV1().ReplicaSets(rollout.Namespace), rollout.Status.Position
	sizes := sets.sizes(rollout)
	for _, template := range slices.Sorted(maps.Keys(sets)) {
		set := sets[template]
		next := set.DeepCopy()
		*next.Spec.Replicas = sizes[template]
		if template == p.Current {
			metav1.SetMetaDataAnnotation(&next.ObjectMeta, v1alpha1.RevisionAnnotation, revision(rollout))
		}
		changed := *next.Spec.Replicas != *set.Spec.Replicas || !maps.Equal(next.Annotations, set.Annotations)
		kept := template == p.Current || template == p.Stable || slices.Contains(p.History, template)
		drained := *set.Spec.Replicas == 0 && set.Status.Replicas == 0 && set.Status.ObservedGeneration == set.Generation
		if set.DeletionTimestamp != nil || !changed && (kept || !drained) {
			continue
		}
		err := confirm()
		if err == nil && changed {
			_, err = client.Update(ctx, next, metav1.UpdateOptions{})
		} else if err == nil {
			err = client.Delete(ctx, set.Name, *metav1.NewRVDeletionPrecondition(set.ResourceVersion))
		}
		if err != nil {
			return err
		}
	}
	if sets[p.Current] != nil {
		return nil
	}

	set := newReplicaSet(rollout)
	if other, err := c.replicaSets.ReplicaSets(set.Namespace).Get(set.Name); err == nil && !metav1.IsControlledBy(other, rollout) {
		return fmt.Errorf("ReplicaSet %s exists and is not this Rollout's: delete it, or change the template", set.Name)
	}
	if err := confirm(); err != nil {
		return err
	}
	_, err := client.Create(ctx, set, metav1.CreateOptions{})
	return err
}

func newReplicaSet(rollout *v1alpha1.Rollout) *appsv1.ReplicaSet {
	selector := labels.Set{v1alpha1.RolloutLabel: rollout.Name, v1alpha1.HashLabel: rollout.Status.Current}
	template := rollout.Spec.Template.DeepCopy()
	template.Labels = labels.Merge(template.Labels, selector)
	replicas := wanted(rollout, rollout.Status.Current)
	return &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       rollout.Namespace,
			Name:            rollout.Name + "-" + rollout.Status.Current,
			Labels:          template.Labels,
			Annotations:     map[string]string{v1alpha1.RevisionAnnotation: revision(rollout)},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(rollout, v1alpha1.SchemeGroupVersion.WithKind("Rollout"))},
		},
		Spec: appsv1.ReplicaSetSpec{Replicas: &replicas, Selector: metav1.SetAsLabelSelector(selector), Template: *template},
	}
}
