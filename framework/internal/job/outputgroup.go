package job

// OutputGroup is the group that may open every output folder. No account has it. Only a container
// whose user is the image's choice is given it, and only an admin can run one.
const OutputGroup = 65530
