package scopes

// builtinCluster lists Kubernetes' cluster-scoped resources by API group. It includes their subresources, which a
// wildcard also matches, and the resources that exist only in RBAC rules, such as signers.
var builtinCluster = map[string]string{
	"": `componentstatuses groups namespaces namespaces/finalize namespaces/status nodes nodes/checkpoint nodes/configz nodes/healthz
		nodes/log nodes/metrics nodes/pods nodes/proxy nodes/stats nodes/status persistentvolumes persistentvolumes/status users`,
	"admissionregistration.k8s.io": `mutatingadmissionpolicies mutatingadmissionpolicybindings mutatingwebhookconfigurations
		validatingadmissionpolicies validatingadmissionpolicies/status validatingadmissionpolicybindings validatingwebhookconfigurations`,
	"apiextensions.k8s.io":   "customresourcedefinitions customresourcedefinitions/status",
	"apiregistration.k8s.io": "apiservices apiservices/status",
	"authentication.k8s.io":  "selfsubjectreviews tokenreviews uids userextras",
	"authorization.k8s.io":   "selfsubjectaccessreviews selfsubjectrulesreviews subjectaccessreviews",
	"certificates.k8s.io": `certificatesigningrequests certificatesigningrequests/approval certificatesigningrequests/status
		clustertrustbundles signers`,
	"flowcontrol.apiserver.k8s.io": "flowschemas flowschemas/status prioritylevelconfigurations prioritylevelconfigurations/status",
	"internal.apiserver.k8s.io":    "storageversions storageversions/status",
	"metrics.k8s.io":               "nodes",
	"networking.k8s.io":            "ingressclasses ipaddresses servicecidrs servicecidrs/status",
	"node.k8s.io":                  "runtimeclasses",
	"rbac.authorization.k8s.io":    "clusterrolebindings clusterroles",
	"resource.k8s.io": `deviceclasses devicetaintrules devicetaintrules/status resourcepoolstatusrequests
		resourcepoolstatusrequests/status resourceslices`,
	"scheduling.k8s.io": "priorityclasses",
	"storage.k8s.io": `csidrivers csinodes csinodes/status storageclasses volumeattachments volumeattachments/status
		volumeattributesclasses`,
	"storagemigration.k8s.io": "storageversionmigrations storageversionmigrations/status",
}

// builtinNamespaced lists Kubernetes' namespaced resources by API group, with the group "extensions" that older installs still name.
var builtinNamespaced = map[string]string{
	"": `bindings configmaps endpoints events limitranges persistentvolumeclaims pods podtemplates replicationcontrollers
		resourcequotas secrets serviceaccounts services`,
	"apps":                      "controllerrevisions daemonsets deployments replicasets statefulsets",
	"authorization.k8s.io":      "localsubjectaccessreviews",
	"autoscaling":               "horizontalpodautoscalers",
	"batch":                     "cronjobs jobs",
	"certificates.k8s.io":       "podcertificaterequests",
	"coordination.k8s.io":       "leasecandidates leases",
	"discovery.k8s.io":          "endpointslices",
	"events.k8s.io":             "events",
	"extensions":                "daemonsets deployments ingresses networkpolicies replicasets",
	"metrics.k8s.io":            "pods",
	"networking.k8s.io":         "ingresses networkpolicies",
	"policy":                    "poddisruptionbudgets",
	"rbac.authorization.k8s.io": "rolebindings roles",
	"resource.k8s.io":           "resourceclaims resourceclaimtemplates",
	"storage.k8s.io":            "csistoragecapacities",
}
