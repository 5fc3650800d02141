package tfmesospb

// The images that help texts, advice and new job files name. A test in ./docs checks that
// the manual and the examples agree with them.
//
// Later official GPU images contain cuDNN 8 while their TensorFlow loads cuDNN 9, so they
// see no GPU. Read docs/images.md before changing the version.
const (
	// TensorFlowImage is for jobs without a real GPU.
	TensorFlowImage = "tensorflow/tensorflow:2.17.0"
	// TensorFlowGPUImage has the same TensorFlow, with the CUDA libraries that it loads.
	TensorFlowGPUImage = TensorFlowImage + "-gpu"
)
