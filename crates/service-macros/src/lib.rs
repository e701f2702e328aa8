//! The attribute that `lull-service` exports as `interface`.

#![forbid(unsafe_code)]

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Attribute, Error, FnArg, Ident, ItemTrait, Pat, ReturnType, TraitItem, Type};

/// Gives the trait `Name` a `NameServer` and a `NameClient`. See the crate `lull-service`.
#[proc_macro_attribute]
pub fn interface(
    options: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    syn::parse_macro_input!(options as syn::parse::Nothing);
    let interface = syn::parse_macro_input!(item as ItemTrait);
    let generated = generate(&interface).unwrap_or_else(Error::into_compile_error);
    quote!(#interface #generated).into()
}

struct Method<'a> {
    name: &'a Ident,
    docs: Vec<&'a Attribute>,
    wants_caller: bool,
    arguments: Vec<(&'a Ident, &'a Type)>,
    output: &'a ReturnType,
}

fn generate(interface: &ItemTrait) -> syn::Result<TokenStream> {
    if !interface.generics.params.is_empty() {
        return Err(Error::new_spanned(&interface.generics, "an interface cannot be generic"));
    }
    let methods = interface.items.iter().map(Method::read).collect::<syn::Result<Vec<_>>>()?;
    let (visibility, name) = (&interface.vis, &interface.ident);
    let (server, client) = (format_ident!("{name}Server"), format_ident!("{name}Client"));
    let server_doc = format!("Serves an implementation of [`{name}`], in `lull_sdk::service!`.");
    let client_doc = format!("Calls a TEE that serves [`{name}`], over a `Transport`.");
    let names = methods.iter().map(Method::wire_name);
    let arms = methods.iter().map(|method| method.arm(name));
    let stubs = methods.iter().map(Method::stub);
    Ok(quote! {
        #[doc = #server_doc]
        #[allow(dead_code)]
        #visibility struct #server<T>(pub T);

        impl<T: #name> ::lull_service::Server for #server<T> {
            const METHODS: &'static [&'static str] = &[#(#names),*];

            #[allow(unused_mut, unused_variables)]
            fn dispatch<'a>(
                &mut self,
                caller: &::lull_service::Caller,
                mut call: impl ::lull_service::Call<'a>,
            ) -> ::core::result::Result<::lull_service::generated::Vec<u8>, ::lull_service::Error> {
                match call.method() {
                    #(#arms)*
                    other => Err(::lull_service::generated::no_such_method(other, Self::METHODS)),
                }
            }
        }

        #[doc = #client_doc]
        #[allow(dead_code)]
        #visibility struct #client<T>(pub T);

        #[allow(dead_code)]
        impl<T: ::lull_service::Transport> #client<T> {
            #(#stubs)*
        }
    })
}

impl<'a> Method<'a> {
    fn read(item: &'a TraitItem) -> syn::Result<Self> {
        let TraitItem::Fn(method) = item else {
            return Err(Error::new_spanned(item, "an interface has only methods"));
        };
        let signature = &method.sig;
        if signature.receiver().is_none() || matches!(signature.output, ReturnType::Default) {
            let rule = "a method of an interface takes `&mut self` and returns a `Result`";
            return Err(Error::new_spanned(signature, rule));
        } else if !signature.generics.params.is_empty() || signature.asyncness.is_some() {
            return Err(Error::new_spanned(signature, "this cannot be generic or `async`"));
        }
        let mut arguments = Vec::new();
        for input in &signature.inputs {
            let FnArg::Typed(argument) = input else { continue };
            let Pat::Ident(pattern) = &*argument.pat else {
                return Err(Error::new_spanned(argument, "give this argument a name"));
            };
            arguments.push((&pattern.ident, &*argument.ty));
        }
        let wants_caller = arguments.first().is_some_and(|(_, kind)| is_caller(kind));
        arguments.drain(..usize::from(wants_caller));
        if let Some((_, late)) = arguments.iter().find(|(_, kind)| is_caller(kind)) {
            return Err(Error::new_spanned(late, "the `&Caller` comes first, after `self`"));
        }
        let docs = method.attrs.iter().filter(|it| it.path().is_ident("doc")).collect();
        Ok(Self {
            name: &signature.ident,
            docs,
            wants_caller,
            arguments,
            output: &signature.output,
        })
    }

    fn wire_name(&self) -> String {
        self.name.unraw().to_string()
    }

    /// The method runs only once all of the request has been read.
    fn arm(&self, interface: &Ident) -> TokenStream {
        let (name, wire_name) = (self.name, self.wire_name());
        let keys = self.arguments.iter().map(|(name, _)| name.unraw().to_string());
        let values: Vec<_> =
            (0..self.arguments.len()).map(|n| format_ident!("value_{n}")).collect();
        let caller = self.wants_caller.then(|| quote!(caller,));
        quote! {
            #wire_name => {
                #(let #values = call.argument(#keys)?;)*
                call.end()?;
                call.reply(#interface::#name(&mut self.0, #caller #(#values),*))
            }
        }
    }

    fn stub(&self) -> TokenStream {
        let (Self { name, docs, output, .. }, wire_name) = (self, self.wire_name());
        let (names, kinds): (Vec<_>, Vec<_>) = self.arguments.iter().copied().unzip();
        quote! {
            #(#docs)*
            pub fn #name(&mut self, #(#names: #kinds),*) #output {
                ::lull_service::generated::send(&mut self.0, #wire_name, &(#(#names,)*))
            }
        }
    }
}

fn is_caller(kind: &Type) -> bool {
    let Type::Reference(reference) = kind else { return false };
    let Type::Path(path) = &*reference.elem else { return false };
    path.path.segments.last().is_some_and(|last| last.ident == "Caller")
}
