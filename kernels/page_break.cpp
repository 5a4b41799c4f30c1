// Linked before each object file, so that its code starts on a page. Where code lies within a page decides which
// other code it meets in the instruction cache and the branch predictor: 5% of a microsecond's call.
asm(".text\n.p2align 12\nnop");
