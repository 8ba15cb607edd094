package informers

import (
	"k8s.io/client-go/informers/admissionregistration"
	"k8s.io/client-go/informers/apiserverinternal"
	"k8s.io/client-go/informers/apps"
	"k8s.io/client-go/informers/autoscaling"
	"k8s.io/client-go/informers/batch"
	"k8s.io/client-go/informers/certificates"
	"k8s.io/client-go/informers/coordination"
	"k8s.io/client-go/informers/core"
	"k8s.io/client-go/informers/discovery"
	"k8s.io/client-go/informers/events"
	"k8s.io/client-go/informers/extensions"
	"k8s.io/client-go/informers/flowcontrol"
	"k8s.io/client-go/informers/networking"
	"k8s.io/client-go/informers/node"
	"k8s.io/client-go/informers/policy"
	"k8s.io/client-go/informers/rbac"
	"k8s.io/client-go/informers/resource"
	"k8s.io/client-go/informers/scheduling"
	"k8s.io/client-go/informers/storage"
	"k8s.io/client-go/informers/storagemigration"
)

// Each group accessor makes its informers through the router, which supplies namespaces and tweak.

func (f *factory) Admissionregistration() admissionregistration.Interface {
	return admissionregistration.New(router{f}, "", nil)
}
func (f *factory) Internal() apiserverinternal.Interface {
	return apiserverinternal.New(router{f}, "", nil)
}
func (f *factory) Apps() apps.Interface                 { return apps.New(router{f}, "", nil) }
func (f *factory) Autoscaling() autoscaling.Interface   { return autoscaling.New(router{f}, "", nil) }
func (f *factory) Batch() batch.Interface               { return batch.New(router{f}, "", nil) }
func (f *factory) Certificates() certificates.Interface { return certificates.New(router{f}, "", nil) }
func (f *factory) Coordination() coordination.Interface { return coordination.New(router{f}, "", nil) }
func (f *factory) Core() core.Interface                 { return core.New(router{f}, "", nil) }
func (f *factory) Discovery() discovery.Interface       { return discovery.New(router{f}, "", nil) }
func (f *factory) Events() events.Interface             { return events.New(router{f}, "", nil) }
func (f *factory) Extensions() extensions.Interface     { return extensions.New(router{f}, "", nil) }
func (f *factory) Flowcontrol() flowcontrol.Interface   { return flowcontrol.New(router{f}, "", nil) }
func (f *factory) Networking() networking.Interface     { return networking.New(router{f}, "", nil) }
func (f *factory) Node() node.Interface                 { return node.New(router{f}, "", nil) }
func (f *factory) Policy() policy.Interface             { return policy.New(router{f}, "", nil) }
func (f *factory) Rbac() rbac.Interface                 { return rbac.New(router{f}, "", nil) }
func (f *factory) Resource() resource.Interface         { return resource.New(router{f}, "", nil) }
func (f *factory) Scheduling() scheduling.Interface     { return scheduling.New(router{f}, "", nil) }
func (f *factory) Storage() storage.Interface           { return storage.New(router{f}, "", nil) }
func (f *factory) Storagemigration() storagemigration.Interface {
	return storagemigration.New(router{f}, "", nil)
}
