{
  global:
    limber_*;
    extern "C++" {
      limber::Describe*;
      limber::HasGpu*;
      limber::Inspect*;
      limber::Program::*;
      limber::Session::*;
      limber::State::*;
      limber::Tensor::*;
      limber::TensorByteSize*;
      limber::WaitForGpu*;
    };
  local: *;
};
